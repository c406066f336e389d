#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_TABLE_INDEX_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_TABLE_INDEX_H_

// Where a table's rows are, and which parts of it an iterator should hold.

#include <cstdint>
#include <set>
#include <vector>

#include "kernels/core/order/order.h"
#include "kernels/core/table/block_cache.h"
#include "kernels/core/table/row_selection.h"

namespace tfdata_ext {

// A *slice* is what is loaded at once: a whole block, or a few megabytes of a
// large one that is read in order. Rows are numbered across all blocks.
class TableIndex {
 public:
  struct BlockSize {
    int64_t rows;
    int64_t decoded_bytes;
    // Whether its first rows can be decoded without the rest.
    bool is_divisible;
  };

  struct Reading {
    bool is_addressable;
    bool shuffles;
    int64_t pool_bytes;
  };

  TableIndex(std::vector<BlockSize> blocks, RowSelection selection,
             Reading reading);

  const RowSelection& selection() const { return selection_; }
  const Segments& segments() const { return segments_; }
  // Whether any item may come at any time, so that every block stays loaded.
  bool is_one_segment() const { return segment_blocks_.empty(); }

  int64_t row_count() const { return slice_bounds_.back(); }
  int64_t slice_count() const { return slice_blocks_.size(); }
  int64_t SliceAt(int64_t row) const {
    return FindInterval(slice_bounds_, row);
  }
  Span RowsOf(int64_t slice) const {
    return {slice_bounds_[slice], slice_bounds_[slice + 1]};
  }
  int64_t BlockOf(int64_t slice) const { return slice_blocks_[slice]; }
  const BlockSize& size_of(int64_t block) const { return blocks_[block]; }
  // Counted from its block's first row.
  Span RowsInBlock(int64_t slice) const;

  // Damage takes the rest of its block. Checkpoints hold these marks: a block's
  // number, or the count of blocks plus the first row that is lost.
  int64_t DamageMark(int64_t slice) const;
  bool IsDamaged(int64_t slice, const std::set<int64_t>& marks) const;

  // Lists the slices for the positions `now` and for what follows them, short
  // of `horizon`. Returns the position up to which they suffice.
  int64_t ListWanted(const EpochOrder& order, Span now, int64_t horizon,
                     int threads,
                     std::vector<BlockCache::Wanted>* wanted) const;

 private:
  void AddSlices(int64_t block);
  void AddSegments();
  int64_t ListInOrder(const EpochOrder& order, Span now, int64_t horizon,
                      int threads,
                      std::vector<BlockCache::Wanted>* wanted) const;

  const std::vector<BlockSize> blocks_;
  const RowSelection selection_;
  const Reading reading_;
  std::vector<int64_t> slice_bounds_ = {0};
  std::vector<int64_t> slice_blocks_;
  std::vector<int64_t> first_slices_;  // By block, and one for the end.
  Segments segments_;
  std::vector<int64_t> segment_blocks_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_TABLE_INDEX_H_
