#ifndef TFDATA_EXT_KERNELS_ARROW_IO_MAPPED_FILE_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_MAPPED_FILE_H_

#include <atomic>
#include <memory>
#include <string>

#include "arrow/buffer.h"
#include "kernels/arrow/io/input_file.h"
#include "kernels/core/base/origin.h"

namespace tfdata_ext {

// A local file in memory. Reading a page that has been cut off, or that the
// disk cannot give, would end the process with SIGBUS. Here the whole mapping
// turns into zeros instead, and CheckUnchanged says so.
class MappedFile : public arrow::Buffer, public Origin {
 public:
  explicit MappedFile(const std::shared_ptr<LocalFile>& file);
  ~MappedFile() override;

  void Guard() const override;
  void CheckUnchanged() const override;
  bool is_zeroed() const { return is_zeroed_; }

 private:
  const std::string path_;
  const FileVersion version_;
  // Null if descriptors are scarce. A file that is then renamed or replaced
  // cannot be watched, and counts as changed.
  std::shared_ptr<const LocalFile> file_;
  std::atomic<bool> is_zeroed_ = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_MAPPED_FILE_H_
