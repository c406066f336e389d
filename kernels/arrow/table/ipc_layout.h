#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_LAYOUT_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_LAYOUT_H_

// Where the messages of an IPC file or stream are, found without decoding any.

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "arrow/io/interfaces.h"
#include "arrow/ipc/message.h"
#include "arrow/type_fwd.h"
#include "kernels/arrow/io/mapped_file.h"

namespace tfdata_ext {

// The parts of a file or stream that its layout follows from.
class IpcHeaders {
 public:
  virtual ~IpcHeaders() = default;

  virtual int64_t size() const = 0;
  // A copy, which stays as it is whatever happens to the file. Throws kDataLoss
  // for a range that is not within the file.
  std::shared_ptr<arrow::Buffer> Bytes(int64_t offset, int64_t length);
  // Without its body, which stops at `end`. Null at the end of the stream.
  virtual std::unique_ptr<arrow::ipc::Message> MessageAt(int64_t offset,
                                                         int64_t* end);
  // The headers that will be asked for next.
  virtual void WillNeed(const std::vector<arrow::io::ReadRange>& ranges) {}

 private:
  virtual std::shared_ptr<arrow::Buffer> View(int64_t offset,
                                              int64_t length) = 0;
};

class MappedHeaders : public IpcHeaders {
 public:
  explicit MappedHeaders(std::shared_ptr<arrow::Buffer> contents)
      : contents_(std::move(contents)) {}

  int64_t size() const override;

 private:
  std::shared_ptr<arrow::Buffer> View(int64_t offset, int64_t length) override;

  const std::shared_ptr<arrow::Buffer> contents_;
};

struct IpcLayout {
  // These throw kDataLoss for a damaged header or footer.
  explicit IpcLayout(IpcHeaders& headers);
  static IpcLayout Of(const std::shared_ptr<MappedFile>& file);

  // As a stream's first message, perhaps without the marks of extension types.
  std::unique_ptr<arrow::ipc::Message> Schema(bool hides_extensions) const;

  struct Dictionary {
    int64_t offset;
    // The index of the message that this one extends, or -1.
    int64_t previous;
  };
  // By dictionary id, the index of its latest message.
  using DictionaryState = std::map<int64_t, int64_t>;
  struct Batch {
    int64_t offset;
    int64_t rows;
    // A floor for its decoded size, from its header alone.
    int64_t least_bytes;
    std::shared_ptr<const DictionaryState> dictionaries;
  };

  std::vector<Dictionary> dictionaries;
  std::vector<Batch> batches;
  // Whether rows can be read where they are, with nothing to decode.
  bool is_addressable = true;
  bool has_end_marker = true;
  // The metadata of that message.
  std::shared_ptr<arrow::Buffer> schema;

 private:
  void ScanFile(IpcHeaders& headers);
  void ScanStream(IpcHeaders& headers);
  void AddBatch(const arrow::ipc::Message* message, int64_t offset,
                std::shared_ptr<const DictionaryState> state);
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_LAYOUT_H_
