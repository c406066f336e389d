#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_LOAD_SCHEDULE_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_LOAD_SCHEDULE_H_

#include <cstdint>
#include <vector>

#include "kernels/core/order/order.h"
#include "kernels/core/table/block_cache.h"
#include "kernels/core/table/table_index.h"

namespace tfdata_ext {

// Says which slices an iterator should hold as it goes through an epoch.
class LoadSchedule {
 public:
  // For a table that is not one segment. `index` must outlive this.
  LoadSchedule(const TableIndex& index, const EpochOrder& order);

  // Has `cache` hold the slices for the positions `now` and some that follow,
  // short of `horizon`. Returns the position up to which they suffice.
  int64_t Update(Span now, int64_t horizon, int threads, BlockCache& cache);

 private:
  using Slices = std::vector<BlockCache::Wanted>;

  struct Use {
    Span positions;
    int64_t slice;
  };

  int64_t ListInOrder(Span now, int64_t horizon, int threads,
                      Slices* wanted) const;
  int64_t ListShuffled(Span now, int64_t horizon, Slices* wanted);

  const TableIndex& index_;
  // For a shuffle: by their first position, and the furthest end up to each.
  std::vector<Use> uses_;
  std::vector<int64_t> reaches_;

  // The last list, up to where it suffices, and the positions for which a
  // shuffle would make the same.
  Slices wanted_;
  int64_t end_ = 0;
  Span unchanged_ = {0, 0};
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_LOAD_SCHEDULE_H_
