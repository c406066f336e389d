#ifndef TFDATA_EXT_KERNELS_ARROW_IO_LOCAL_FILE_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_LOCAL_FILE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "arrow/io/interfaces.h"
#include "arrow/result.h"
#include "kernels/arrow/io/input_file.h"

namespace tfdata_ext {

// Of the file that has this path now.
FileVersion LocalVersion(const std::string& path);

// A file that is open. What a network file system gives in an outage is retried
// for LocalPatience, and is then kUnavailable. Arrow gets a fault as a status
// that carries the Error.
class LocalFile : public arrow::io::RandomAccessFile {
 public:
  explicit LocalFile(const std::string& path);
  ~LocalFile() override;

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  // As it was opened.
  FileVersion version() const { return version_; }
  // Throws if it has been written to since.
  void CheckUnchanged() const;
  // Returns how many bytes it wrote, which is 0 only at the end.
  size_t ReadSome(int64_t offset, void* out, size_t capacity) const;

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return version_.size; }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Seek(int64_t position) override;
  arrow::Result<int64_t> Read(int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override;

 private:
  // As Retried, for a call on the descriptor.
  template <typename Call>
  int64_t Reopening(Call call) const;

  const std::string path_;
  const int descriptor_;
  FileVersion version_;
  int64_t position_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_LOCAL_FILE_H_
