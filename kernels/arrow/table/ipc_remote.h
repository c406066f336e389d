#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_REMOTE_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_REMOTE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/arrow/io/stored_object.h"
#include "kernels/arrow/table/ipc_layout.h"

namespace tfdata_ext {

// An IPC file or stream in a store, as the messages of a stream. It holds all
// headers, and fetches a body when it is asked for. Any thread may use it.
class RemoteIpc {
 public:
  // Scans the object, unless that version has been scanned lately.
  static std::shared_ptr<const RemoteIpc> Of(
      const std::shared_ptr<StoredObject>& object);
  explicit RemoteIpc(std::shared_ptr<StoredObject> object);

  const IpcLayout& layout() const { return *layout_; }
  // The message at one of the layout's offsets. Of a record batch, only the
  // `fields` of `schema` are fetched. No fields means all.
  std::unique_ptr<arrow::ipc::Message> Fetch(
      int64_t offset, const arrow::Schema& schema,
      const std::vector<int>& fields) const;

 private:
  class Scanner;
  struct Header {
    std::shared_ptr<arrow::Buffer> metadata;
    int64_t body_offset;
  };

  const std::shared_ptr<StoredObject> object_;
  std::map<int64_t, Header> headers_;  // By offset.
  std::optional<IpcLayout> layout_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_REMOTE_H_
