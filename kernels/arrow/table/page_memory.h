#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_PAGE_MEMORY_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_PAGE_MEMORY_H_

// What one range of a Parquet column chunk leaves for the ranges after it. Any
// thread may use these.

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace arrow {
class Buffer;
}

namespace tfdata_ext {

// A file's path, a row group and a column.
using ChunkKey = std::tuple<std::string, int, int>;

// A page that begins with a row, and how much of its chunk lies before it.
struct PageStart {
  int64_t offset;
  int64_t rows;
  int64_t values;
};

// Stands in for the page index that most writers leave out.
class PageStarts {
 public:
  // The last one that is known, of those at or before the row.
  std::optional<PageStart> Find(const ChunkKey& chunk, int64_t row) const;
  // The first one that is known, of those at or after the row.
  std::optional<PageStart> FindFrom(const ChunkKey& chunk, int64_t row) const;
  // They rise, and go on from one that is known or from the chunk's start.
  void Add(const ChunkKey& chunk, const std::vector<PageStart>& starts);

 private:
  mutable std::mutex mutex_;
  std::map<ChunkKey, std::vector<PageStart>> starts_;
};

// Bytes of a file, by their offsets. The parts do not overlap.
using HeldBytes = std::map<int64_t, std::shared_ptr<arrow::Buffer>>;

// What has been fetched from a store and will be needed by the range that
// starts at a row. When it is full it takes no more: all lanes come round in
// turn, so to drop the oldest would be to drop each just before its use.
class FetchedAhead {
 public:
  explicit FetchedAhead(int64_t capacity) : capacity_(capacity) {}

  // Dictionaries are given up first, since their room serves more pages.
  bool HasRoom(int64_t bytes, bool is_dictionary) const;
  void Put(const ChunkKey& chunk, int64_t row, HeldBytes bytes);
  HeldBytes Take(const ChunkKey& chunk, int64_t row);

 private:
  const int64_t capacity_;
  mutable std::mutex mutex_;
  int64_t bytes_ = 0;
  std::map<std::pair<ChunkKey, int64_t>, HeldBytes> held_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_PAGE_MEMORY_H_
