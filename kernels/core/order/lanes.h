#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_LANES_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_LANES_H_

// How a shuffle divides a source's items, in the same way for every epoch.
// Stored checkpoints depend on it.

#include <cstdint>
#include <vector>

#include "kernels/core/order/span.h"

namespace tfdata_ext {

// A shard's items, by row group or record batch. A source that can address
// every item is one segment of no bytes.
struct Segments {
  // Appends a segment of at least one item.
  void Add(int64_t items, int64_t decoded_bytes, int64_t bytes_of_item = 0) {
    bounds.push_back(bounds.back() + items);
    bytes.push_back(decoded_bytes);
    item_bytes.push_back(bytes_of_item);
  }
  int64_t size() const { return bytes.size(); }
  int64_t item_count() const { return bounds.back(); }

  std::vector<int64_t> bounds = {0};
  // Of the selected columns.
  std::vector<int64_t> bytes;
  // With all columns. Whole numbers, so that shards cannot round differently.
  std::vector<int64_t> item_bytes;
};

// Lane j of `count` holds the items from total * j / count on. A shard has
// `owned` adjacent lanes.
struct Lanes {
  // Format 1 had none: it pooled whole segments, by their selected columns.
  bool is_released() const { return count == 0; }
  // Where the shard's j-th lane starts among its items.
  int64_t Bound(int64_t j) const {
    const __int128 items = total;
    return items * (first + j) / count - items * first / count;
  }

  int64_t count = 0;
  int64_t first = 0;
  int64_t owned = 1;
  int64_t total = 0;
};

// A *piece* is what a segment and a lane have in common. It is cut into equal
// *runs*, each of which fits the lane's window.
struct Runs {
  Runs(const Segments& segments, const Lanes& lanes, int64_t buffer_bytes);

  Span ItemsOf(int64_t run) const { return {bounds[run], bounds[run + 1]}; }

  std::vector<int64_t> bounds = {0};
  std::vector<int64_t> bytes;
  // By piece, its first run, and one for the end.
  std::vector<int64_t> piece_starts = {0};
  // By lane, its first piece, and one for the end.
  std::vector<int64_t> lane_starts = {0};
  // By lane.
  std::vector<int64_t> window_bytes;

 private:
  void AddLane(const Segments& segments, Span items, int64_t window);
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_LANES_H_
