#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_LAYOUT_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_LAYOUT_H_

// Where the messages of an IPC file or stream are, found without decoding any.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "arrow/io/interfaces.h"
#include "arrow/ipc/message.h"
#include "arrow/type_fwd.h"
#include "kernels/arrow/io/input_file.h"

namespace tfdata_ext {

// Maps a file or stream, and may take the marks of extension types off its
// schema.
std::shared_ptr<arrow::Buffer> MapIpc(const InputFile& file,
                                      bool hides_extensions = true);

// Whether this is the file format, which has a footer.
bool IsIpcFile(const arrow::Buffer& contents);

// Null at the end of the stream.
std::unique_ptr<arrow::ipc::Message> ReadMessageAt(
    const std::shared_ptr<arrow::Buffer>& contents, int64_t offset,
    int64_t* end = nullptr);

// Takes the marks of extension types off a schema that may be written to.
void HideExtensions(arrow::Buffer& schema);

// The parts of a file or stream that its layout follows from.
class IpcHeaders {
 public:
  virtual ~IpcHeaders() = default;

  virtual int64_t size() const = 0;
  // The range lies within the file.
  virtual std::shared_ptr<arrow::Buffer> Bytes(int64_t offset,
                                               int64_t length) = 0;
  // As ReadMessageAt, but the message need not have its body.
  virtual std::unique_ptr<arrow::ipc::Message> MessageAt(int64_t offset,
                                                         int64_t* end) = 0;
  // The headers that will be asked for next.
  virtual void WillNeed(const std::vector<arrow::io::ReadRange>& ranges) {}
};

struct IpcLayout {
  // Both throw kDataLoss for a damaged header or footer.
  explicit IpcLayout(const std::shared_ptr<arrow::Buffer>& contents);
  explicit IpcLayout(IpcHeaders& headers);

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
    std::shared_ptr<const DictionaryState> dictionaries;
  };

  std::vector<Dictionary> dictionaries;
  std::vector<Batch> batches;
  // Whether rows can be read where they are, with nothing to decode.
  bool is_addressable = true;
  bool has_end_marker = true;
  // Verified. Null for a stream.
  std::shared_ptr<arrow::Buffer> footer;

 private:
  void Scan(IpcHeaders& headers);
  void ScanFile(IpcHeaders& headers);
  void ScanStream(IpcHeaders& headers);
  void AddBatch(const arrow::ipc::Message* message, int64_t offset,
                std::shared_ptr<const DictionaryState> state);
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_LAYOUT_H_
