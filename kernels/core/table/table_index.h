#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_TABLE_INDEX_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_TABLE_INDEX_H_

// Where a table's rows are, and in which parts they are loaded.

#include <cstdint>
#include <set>
#include <vector>

#include "kernels/core/order/lanes.h"
#include "kernels/core/table/list_rows.h"
#include "kernels/core/table/row_selection.h"

namespace tfdata_ext {

// A *slice* is what is loaded at once: a whole block, or a range of a large
// one's rows. Rows are numbered across all blocks. Slices follow the selected
// columns, and no order depends on them. An item here is a chosen row, even
// where the order deals lists of them.
class TableIndex {
 public:
  struct BlockSize {
    int64_t rows;
    // Of the selected columns.
    int64_t decoded_bytes;
    // Whether some of its rows can be decoded without the rest.
    bool is_divisible;
    // Of one row, or else of a list that begins in it, with all columns.
    int64_t row_bytes = 0;
  };

  struct Reading {
    bool is_addressable;
    bool shuffles;
    int64_t buffer_bytes;
    Lanes lanes = {};
    // Whether slices stay loaded for later epochs.
    bool keeps = false;
    // If set, the order deals these. They are adjacent, and outlive the index.
    const ListRows* lists = nullptr;
    // How many are selected.
    int64_t columns = 1;
  };

  struct Slice {
    int64_t block;
    Span items;
    // While it is held.
    int64_t bytes;
    // Whether it holds the rows of its items and no others.
    bool is_compact;
    // Whether the same lane goes on with the next slice of this block.
    bool is_continued;
  };

  TableIndex(std::vector<BlockSize> blocks, RowSelection selection,
             Reading reading);

  const RowSelection& selection() const { return selection_; }
  const Reading& reading() const { return reading_; }
  const Segments& segments() const { return segments_; }
  // These are of what the order deals: rows, or else lists. A list is in the
  // segment of its first row.
  const Segments& dealt_segments() const {
    return reading_.lists ? list_segments_ : segments_;
  }
  Span ItemsOfDealt(Span dealt) const {
    return reading_.lists ? reading_.lists->PlacesOf(dealt) : dealt;
  }
  int64_t DealtBefore(int64_t item) const {
    return reading_.lists ? reading_.lists->EndedBefore(item) : item;
  }
  // Whether any item may come at any time, so that every block stays loaded.
  bool is_one_segment() const { return is_one_segment_; }
  // Whether a slice is read by itself, and not after those before it.
  bool has_ranges() const {
    return reading_.shuffles && !is_one_segment_ &&
           !reading_.lanes.is_released();
  }

  int64_t row_count() const { return slice_bounds_.back(); }
  int64_t slice_count() const { return slices_.size(); }
  const Slice& slice(int64_t index) const { return slices_[index]; }
  int64_t SliceAt(int64_t row) const {
    return FindInterval(slice_bounds_, row);
  }
  int64_t SliceOfItem(int64_t item) const {
    return SliceAt(selection_.RowOf(item));
  }
  Span RowsOf(int64_t slice) const {
    return {slice_bounds_[slice], slice_bounds_[slice + 1]};
  }
  // Where a chosen row is among those that its slice holds.
  int64_t PlaceInSlice(int64_t slice, int64_t row) const {
    return has_compact_slices_ && slices_[slice].is_compact
               ? selection_.PlaceAmong(slices_[slice].items, row)
               : row - slice_bounds_[slice];
  }
  const BlockSize& size_of(int64_t block) const { return blocks_[block]; }
  // Counted from its block's first row.
  Span RowsInBlock(int64_t slice) const;
  // The most memory that decoding one slice takes beside its result.
  int64_t decoding_bytes() const { return decoding_bytes_; }

  // Damage takes a range that is read by itself, and otherwise the rest of its
  // block. Checkpoints hold these marks: a block's number, or the count of
  // blocks plus the first row that is lost.
  int64_t DamageMark(int64_t slice) const;
  bool IsDamaged(int64_t slice, const std::set<int64_t>& marks) const;

 private:
  void AddSegments();
  void AddListSegments();
  Runs RunsOfLanes() const;
  void SliceEvenly(int64_t block);
  void SliceByRuns(int64_t block, const Runs& runs);
  int64_t MostRowsOfRange(int64_t block) const;
  // Adds `count` equal slices, up to the row `end`.
  void AddSlices(int64_t block, int64_t end, int64_t count, bool is_continued);
  Span ItemsIn(Span rows) const;
  Span RowsOfBlock(int64_t block) const {
    return {block_bounds_[block], block_bounds_[block + 1]};
  }

  const std::vector<BlockSize> blocks_;
  const RowSelection selection_;
  const Reading reading_;
  const bool is_one_segment_;
  std::vector<int64_t> block_bounds_ = {0};
  std::vector<int64_t> slice_bounds_ = {0};
  std::vector<Slice> slices_;
  bool has_compact_slices_ = false;
  int64_t decoding_bytes_ = 0;
  Segments segments_, list_segments_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_TABLE_INDEX_H_
