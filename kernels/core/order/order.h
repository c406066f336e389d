#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_ORDER_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_ORDER_H_

// The order in which an epoch delivers the items of a source.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/core/order/lane_order.h"
#include "kernels/core/order/lanes.h"
#include "kernels/core/order/span.h"

namespace tfdata_ext {

// Maps a shard's positions in an epoch to its items. With a key, round r deals
// the r-th item of each lane. A lane's order follows from its own number, so a
// round holds the same items however the lanes are spread over shards.
// Stored checkpoints depend on this map.
class EpochOrder {
 public:
  // Without a key, a position is an item.
  EpochOrder(const Segments& segments, const Lanes& lanes, int64_t buffer_bytes,
             std::optional<uint64_t> key);

  // Appends the items at these positions.
  void AppendItems(Span positions, std::vector<Span>* items) const;

  // For a shuffle. Calls visit(items, positions) for each run of adjacent
  // items, with the positions among which they come.
  template <typename Visit>
  void ForEachRun(Visit visit) const {
    const int64_t count = lanes_.size();
    for (const LaneOrder& lane : lanes_) {
      lane.ForEachRun([&](Span items, Span rounds) {
        visit(items,
              Span{rounds.begin * count,
                   rounds.end > whole_rounds_ ? size_ : rounds.end * count});
      });
    }
  }

  // For a shuffle in one lane.
  Span PositionsOfWindow(int64_t window) const {
    return lanes_[0].PlacesOfWindow(window);
  }

 private:
  // The lanes, in the order in which this round deals from them.
  const int32_t* TurnsOf(int64_t round) const;
  void MakeTurns();

  const int64_t size_;
  uint64_t turn_key_ = 0;
  std::vector<LaneOrder> lanes_;
  int64_t whole_rounds_ = 0;
  // Some permutations of the lanes, each twice, so that it can be rotated.
  std::vector<int32_t> turns_;
  // The lanes that have one more item than the whole rounds take.
  std::vector<int32_t> last_turns_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_ORDER_H_
