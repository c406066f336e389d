#include "kernels/core/order/order.h"

#include <algorithm>

#include "kernels/core/base/limits.h"
#include "kernels/core/base/random.h"

namespace tfdata_ext {

EpochOrder::EpochOrder(const Segments& segments, std::optional<uint64_t> key,
                       int64_t pool_bytes)
    : segments_(segments), key_(key) {
  const Permutation permutation(segments.size(), DeriveKey(key.value_or(0), 0));
  int64_t bytes = 0;
  for (int64_t rank = 0; rank < segments.size(); ++rank) {
    const int64_t segment = key ? permutation(rank) : rank;
    const int64_t segment_bytes = std::max<int64_t>(segments.bytes[segment], 1);
    sequence_.push_back(segment);
    starts_.push_back(starts_.back() + segments.bounds[segment + 1] -
                      segments.bounds[segment]);
    bytes = SaturatingAdd(bytes, segment_bytes);
    if (rank == 0 || !key || bytes > pool_bytes) {
      pools_.push_back(rank);
      bytes = segment_bytes;
    }
  }
  pools_.push_back(segments.size());
}

int64_t EpochOrder::PoolAt(int64_t position) const {
  return FindInterval(pools_, FindInterval(starts_, position));
}

Span EpochOrder::RanksFor(Span positions) const {
  return {pools_[PoolAt(positions.begin)],
          pools_[PoolAt(positions.end - 1) + 1]};
}

void EpochOrder::AppendItems(Span positions, std::vector<Span>* items) const {
  if (!key_) return items->push_back(positions);
  if (items->empty()) items->reserve(positions.size());
  int64_t position = positions.begin;
  while (position < positions.end) {
    const int64_t pool = PoolAt(position);
    const int64_t first_rank = pools_[pool],
                  ranks = pools_[pool + 1] - first_rank;
    const int64_t* starts = &starts_[first_rank];
    const Permutation permutation(starts[ranks] - starts[0],
                                  DeriveKey(*key_, pool + 1));
    for (const int64_t end = std::min(positions.end, starts[ranks]);
         position < end; ++position) {
      const int64_t place = starts[0] + permutation(position - starts[0]);
      const int64_t rank = FindInterval(starts, ranks, place);
      const int64_t item =
          segments_.bounds[sequence_[first_rank + rank]] + place - starts[rank];
      items->push_back({item, item + 1});
    }
  }
}

}  // namespace tfdata_ext
