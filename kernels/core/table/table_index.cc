#include "kernels/core/table/table_index.h"

#include <algorithm>
#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kMaxWholeBytes = 48 << 20;
constexpr int64_t kSliceBytes = 4 << 20;
// A damaged footer may claim any size.
constexpr int64_t kMaxSlicesPerBlock = 4096;
constexpr int64_t kSlicesAhead = 3;

}  // namespace

TableIndex::TableIndex(std::vector<BlockSize> blocks, RowSelection selection,
                       Reading reading)
    : blocks_(std::move(blocks)),
      selection_(std::move(selection)),
      reading_(reading) {
  for (size_t block = 0; block < blocks_.size(); ++block) AddSlices(block);
  first_slices_.push_back(slice_count());
  if (selection_.count() > 0) AddSegments();
}

void TableIndex::AddSlices(int64_t block) {
  const auto [rows, bytes, is_divisible] = blocks_[block];
  const bool divides =
      is_divisible && !reading_.shuffles && bytes > kMaxWholeBytes;
  const int64_t step = DivideRoundingUp(
      rows, divides ? std::min(bytes / kSliceBytes, kMaxSlicesPerBlock) : 1);
  first_slices_.push_back(slice_count());
  for (int64_t left = rows; left > 0; left -= step) {
    slice_bounds_.push_back(row_count() + std::min(step, left));
    slice_blocks_.push_back(block);
  }
}

void TableIndex::AddSegments() {
  Require(selection_.is_sorted() || reading_.is_addressable,
          "row_map must be sorted unless the rows are addressable.");
  if (reading_.is_addressable && (reading_.shuffles || !selection_.is_sorted()))
    return segments_.Add(selection_.count(), 0);
  for (size_t block = 0; block < blocks_.size(); ++block) {
    const int64_t end =
        selection_.ItemsBefore(slice_bounds_[first_slices_[block + 1]]);
    if (end == segments_.item_count()) continue;
    segments_.Add(end - segments_.item_count(), blocks_[block].decoded_bytes);
    segment_blocks_.push_back(block);
  }
}

Span TableIndex::RowsInBlock(int64_t slice) const {
  const int64_t first = slice_bounds_[first_slices_[BlockOf(slice)]];
  return {slice_bounds_[slice] - first, slice_bounds_[slice + 1] - first};
}

int64_t TableIndex::DamageMark(int64_t slice) const {
  return RowsInBlock(slice).begin == 0
             ? BlockOf(slice)
             : SaturatingAdd(blocks_.size(), slice_bounds_[slice]);
}

bool TableIndex::IsDamaged(int64_t slice,
                           const std::set<int64_t>& marks) const {
  if (marks.empty()) return false;
  const int64_t block = BlockOf(slice);
  const auto later = marks.upper_bound(
      SaturatingAdd(blocks_.size(), slice_bounds_[first_slices_[block]]));
  return marks.count(block) ||
         (later != marks.end() && *later <= DamageMark(slice));
}

int64_t TableIndex::ListWanted(const EpochOrder& order, Span now,
                               int64_t horizon, int threads,
                               std::vector<BlockCache::Wanted>* wanted) const {
  if (!reading_.shuffles)
    return ListInOrder(order, now, horizon, threads, wanted);
  // This pool and the next, so never three unless one batch needs them.
  const int64_t pool_end =
      order.PositionsOf(order.RanksFor({now.begin, now.begin + 1}).end - 1).end;
  const Span ranks = order.RanksFor(
      {now.begin, std::max(now.end, std::min(pool_end + 1, horizon))});
  for (int64_t rank = ranks.begin; rank < ranks.end; ++rank)
    wanted->push_back({first_slices_[segment_blocks_[order.SegmentAt(rank)]]});
  return std::min(order.PositionsOf(ranks.end - 1).end, horizon);
}

// A block for each thread and one to spare, within the budget. Here a position
// is an item, and a rank is a segment.
int64_t TableIndex::ListInOrder(const EpochOrder& order, Span now,
                                int64_t horizon, int threads,
                                std::vector<BlockCache::Wanted>* wanted) const {
  const Span ranks = order.RanksFor(now);
  const int64_t last_rank = std::min(order.RanksFor({now.begin, horizon}).end,
                                     ranks.end + threads + 1);
  const int64_t last_needed = SliceAt(selection_.RowOf(now.end - 1));
  int64_t bytes_ahead = 0, end = now.end;
  for (int64_t rank = ranks.begin; rank < last_rank; ++rank) {
    if (rank >= ranks.end)
      bytes_ahead = SaturatingAdd(bytes_ahead, segments_.bytes[rank]);
    if (rank > ranks.end && bytes_ahead > reading_.pool_bytes) break;
    const Span items = order.PositionsOf(rank);
    const int64_t first =
        SliceAt(selection_.RowOf(std::max(items.begin, now.begin)));
    const int64_t last = SliceAt(selection_.RowOf(items.end - 1));
    // A block's slices are decoded in turn, so threads need whole blocks.
    const bool is_whole =
        segments_.size() > 1 && segments_.bytes[rank] <= reading_.pool_bytes;
    const int64_t stop =
        1 + (is_whole
                 ? last
                 : std::min(last, std::max(first, last_needed) + kSlicesAhead));
    for (int64_t slice = first; slice < stop; ++slice)
      wanted->push_back({slice, /*follows=*/slice > first});
    end = selection_.ItemsBefore(slice_bounds_[stop]);
    if (stop <= last) break;
  }
  return std::min(end, horizon);
}

}  // namespace tfdata_ext
