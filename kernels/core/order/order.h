#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_ORDER_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_ORDER_H_

// The order in which an epoch delivers the items of a source.

#include <cstdint>
#include <optional>
#include <vector>

namespace tfdata_ext {

struct Span {
  int64_t size() const { return end - begin; }
  bool operator==(const Span& other) const {
    return begin == other.begin && end == other.end;
  }

  int64_t begin;
  int64_t end;
};

// The last i with bounds[i] <= value. There are no branches to mispredict,
// which matters for shuffled values.
inline int64_t FindInterval(const int64_t* bounds, int64_t count,
                            int64_t value) {
  const int64_t* low = bounds;
  while (count > 1) {
    const int64_t half = count / 2;
    low += low[half] <= value ? half : 0;
    count -= half;
  }
  return low - bounds;
}

inline int64_t FindInterval(const std::vector<int64_t>& bounds, int64_t value) {
  return FindInterval(bounds.data(), bounds.size(), value);
}

// The items of a source, in segments that are each loaded as a whole. A source
// that can address every item is one segment.
struct Segments {
  // Appends a segment of at least one item.
  void Add(int64_t items, int64_t decoded_bytes) {
    bounds.push_back(bounds.back() + items);
    bytes.push_back(decoded_bytes);
  }
  int64_t size() const { return bytes.size(); }
  int64_t item_count() const { return bounds.back(); }

  std::vector<int64_t> bounds = {0};
  std::vector<int64_t> bytes;
};

// Maps positions in an epoch to items. With a key, it permutes the segments,
// groups them into pools of up to `pool_bytes`, and permutes each pool's items.
// Stored checkpoints depend on this map.
class EpochOrder {
 public:
  // `segments` must outlive this.
  EpochOrder(const Segments& segments, std::optional<uint64_t> key,
             int64_t pool_bytes);

  // Appends the items at these positions.
  void AppendItems(Span positions, std::vector<Span>* items) const;

  // A segment's rank is its place in the permuted sequence.
  int64_t SegmentAt(int64_t rank) const { return sequence_[rank]; }
  // The ranks of the segments that these positions, at least one, draw on.
  Span RanksFor(Span positions) const;
  // A segment's own positions, where it is a pool by itself.
  Span PositionsOf(int64_t rank) const {
    return {starts_[rank], starts_[rank + 1]};
  }

 private:
  int64_t PoolAt(int64_t position) const;

  const Segments& segments_;
  const std::optional<uint64_t> key_;
  std::vector<int64_t> sequence_;
  // By rank, the items that come before.
  std::vector<int64_t> starts_ = {0};
  // By pool, the first rank.
  std::vector<int64_t> pools_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_ORDER_H_
