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
  items->resize(items->size() + positions.size());
  Span* out = items->data() + items->size() - positions.size();
  int64_t position = positions.begin;
  while (position < positions.end) {
    const int64_t pool = PoolAt(position);
    const int64_t first_rank = pools_[pool],
                  ranks = pools_[pool + 1] - first_rank;
    const int64_t* starts = &starts_[first_rank];
    const Permutation permutation(starts[ranks] - starts[0],
                                  DeriveKey(*key_, pool + 1));
    const int64_t count = std::min(positions.end, starts[ranks]) - position;
    // Two short loops, so that the processor overlaps more of their turns.
    for (int64_t i = 0; i < count; ++i)
      out[i].begin = starts[0] + permutation(position + i - starts[0]);
    for (const Span* end = out + count; out < end; ++out) {
      const int64_t rank = FindInterval(starts, ranks, out->begin);
      out->begin +=
          segments_.bounds[sequence_[first_rank + rank]] - starts[rank];
      out->end = out->begin + 1;
    }
    position += count;
  }
}

}  // namespace tfdata_ext
