#include "kernels/core/order/lane_order.h"

#include <algorithm>
#include <numeric>

#include "kernels/core/base/limits.h"
#include "kernels/core/base/random.h"

namespace tfdata_ext {

LaneOrder::LaneOrder(const Runs& runs, int64_t lane, uint64_t key,
                     bool evens_out)
    : key_(key) {
  const int64_t* const pieces = &runs.piece_starts[runs.lane_starts[lane]];
  const int64_t count = runs.lane_starts[lane + 1] - runs.lane_starts[lane];
  const int64_t most = runs.window_bytes[lane];
  const int64_t total = std::accumulate(runs.bytes.begin() + pieces[0],
                                        runs.bytes.begin() + pieces[count],
                                        int64_t{0}, SaturatingAdd);
  const int64_t enough =
      evens_out && total > most
          ? total / DivideRoundingUp(total, std::max<int64_t>(most, 1))
          : kInt64Max;

  const Permutation permutation(count, DeriveKey(key, 0));
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t piece = permutation(i);
    for (int64_t run = pieces[piece]; run < pieces[piece + 1]; ++run) {
      if (windows_.empty() || bytes >= enough ||
          SaturatingAdd(bytes, runs.bytes[run]) > most) {
        windows_.push_back(first_items_.size());
        bytes = 0;
      }
      bytes = SaturatingAdd(bytes, runs.bytes[run]);
      first_items_.push_back(runs.bounds[run]);
      starts_.push_back(size() + runs.ItemsOf(run).size());
    }
  }
  windows_.push_back(first_items_.size());
}

void LaneOrder::FindItems(Span places, int64_t* items) const {
  while (places.size() > 0) {
    const int64_t window =
        FindInterval(windows_, FindInterval(starts_, places.begin));
    const int64_t first_rank = windows_[window],
                  ranks = windows_[window + 1] - first_rank;
    const int64_t* starts = &starts_[first_rank];
    const Permutation permutation(starts[ranks] - starts[0],
                                  DeriveKey(key_, window + 1));
    const int64_t count = std::min(places.end, starts[ranks]) - places.begin;
    // Two short loops, so that the processor overlaps more of their turns.
    for (int64_t i = 0; i < count; ++i)
      items[i] = starts[0] + permutation(places.begin + i - starts[0]);
    for (const int64_t* end = items + count; items < end; ++items) {
      const int64_t rank = FindInterval(starts, ranks, *items);
      *items += first_items_[first_rank + rank] - starts[rank];
    }
    places.begin += count;
  }
}

}  // namespace tfdata_ext
