#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_LANE_ORDER_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_LANE_ORDER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/core/order/lanes.h"

namespace tfdata_ext {

// One lane in one epoch. Its pieces are permuted, their runs are grouped into
// windows, and each window's items are permuted. Places count from its start.
class LaneOrder {
 public:
  // With `evens_out`, the last window is about as large as the others.
  LaneOrder(const Runs& runs, int64_t lane, uint64_t key, bool evens_out);

  int64_t size() const { return starts_.back(); }
  // Writes the item at each of these places.
  void FindItems(Span places, int64_t* items) const;

  Span PlacesOfWindow(int64_t window) const {
    return {starts_[windows_[window]], starts_[windows_[window + 1]]};
  }
  // Calls visit(items, places) for each run, with the places of its window.
  template <typename Visit>
  void ForEachRun(Visit visit) const {
    for (size_t window = 0; window + 1 < windows_.size(); ++window) {
      for (int64_t rank = windows_[window]; rank < windows_[window + 1];
           ++rank) {
        const int64_t first = first_items_[rank];
        visit(Span{first, first + starts_[rank + 1] - starts_[rank]},
              PlacesOfWindow(window));
      }
    }
  }

 private:
  uint64_t key_;
  // A run's rank is its place in the permuted sequence. By rank: its first
  // item, and the items that come before.
  std::vector<int64_t> first_items_;
  std::vector<int64_t> starts_ = {0};
  // By window, the first rank, and one for the end.
  std::vector<int64_t> windows_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_LANE_ORDER_H_
