#ifndef TFDATA_EXT_KERNELS_ARROW_IO_STORED_OBJECT_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_STORED_OBJECT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "kernels/arrow/io/input_file.h"
#include "kernels/arrow/io/request.h"

namespace tfdata_ext {

// One version of an object in a store. Every byte that it gives is of that
// version: Arrow's requests cannot name one, so the store is asked for the
// version after each read. Any thread may use it.
class StoredObject : public std::enable_shared_from_this<StoredObject> {
 public:
  using Bytes = std::shared_ptr<arrow::Buffer>;

  // Asks the store.
  static std::shared_ptr<StoredObject> Current(const std::string& url);
  // What Current last gave, unless it has been forgotten.
  static std::shared_ptr<StoredObject> LastSeen(const std::string& url);
  static void Forget(const StoreUrl& folder, const std::string& name);

  StoredObject(StoreUrl url, FileVersion version);

  const FileVersion& version() const { return version_; }
  int64_t size() const { return version_.size; }
  // Differs for each object and version.
  const std::string& id() const { return id_; }

  // Fetches these side by side. They must lie within the object.
  std::vector<Bytes> Fetch(const std::vector<arrow::io::ReadRange>& ranges);
  // Starts to fetch one range. The request gives Bytes.
  Request FetchLater(arrow::io::ReadRange range);
  // For headers and footers, which are kept from one call to the next. Rows are
  // always fetched, so that each epoch notices what has become of the object.
  Bytes Peek(arrow::io::ReadRange range);

  // Calls `compute` once.
  int64_t Digest(const std::function<int64_t()>& compute);

 private:
  arrow::Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(
      Client& client);
  arrow::Result<Bytes> Read(Client& client, arrow::io::ReadRange range);
  Request Get(arrow::io::ReadRange range, bool checks_version);

  const StoreUrl url_;
  const FileVersion version_;
  const std::string id_;
  std::timed_mutex opening_;
  std::mutex mutex_;
  std::optional<int64_t> digest_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_STORED_OBJECT_H_
