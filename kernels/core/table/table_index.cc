#include "kernels/core/table/table_index.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

// For reading in order, past kMaxWholeBytes.
constexpr int64_t kSliceBytes = 4 << 20;
// Between slices each column holds a page, so less of it would save no memory.
constexpr int64_t kMinSliceBytesPerColumn = 64 << 10;
constexpr int64_t kMinSlicesPerBuffer = 4;
// Each range costs its first page, and any dictionary, again.
constexpr int64_t kMinRangeBytes = 256 << 10;
// So that a row group which is a little larger than a window stays whole.
constexpr double kRangeSlack = 1.15;
constexpr int64_t kMinRangesPerBuffer = 16;
// A damaged footer may claim any size.
constexpr int64_t kMaxSlicesPerBlock = 4096;
// Above this share of chosen rows, copying them out costs more than it saves.
constexpr double kMaxCompactShare = 0.8;

int64_t ShareOf(int64_t bytes, int64_t part, int64_t whole) {
  return __int128{bytes} * part / whole;
}

}  // namespace

TableIndex::TableIndex(std::vector<BlockSize> blocks, RowSelection selection,
                       Reading reading)
    : blocks_(std::move(blocks)),
      selection_(std::move(selection)),
      reading_(reading),
      is_one_segment_(selection_.count() == 0 ||
                      (reading_.is_addressable &&
                       (reading_.shuffles || !selection_.is_sorted()))) {
  Require(selection_.is_sorted() || reading_.is_addressable,
          "row_map must be sorted unless the rows are addressable.");
  for (const BlockSize& block : blocks_)
    block_bounds_.push_back(block_bounds_.back() + block.rows);
  AddSegments();
  if (reading_.lists) AddListSegments();
  std::optional<Runs> runs;
  if (has_ranges()) runs = RunsOfLanes();
  for (size_t block = 0; block < blocks_.size(); ++block)
    runs ? SliceByRuns(block, *runs) : SliceEvenly(block);
}

void TableIndex::AddSegments() {
  if (is_one_segment_) {
    if (selection_.count() > 0) segments_.Add(selection_.count(), 0);
    return;
  }
  for (size_t block = 0; block < blocks_.size(); ++block) {
    const BlockSize& size = blocks_[block];
    if (const int64_t items = ItemsIn(RowsOfBlock(block)).size())
      segments_.Add(items, size.decoded_bytes, size.row_bytes);
  }
}

void TableIndex::AddListSegments() {
  for (int64_t i = 0; i < segments_.size(); ++i) {
    const int64_t lists = reading_.lists->BegunBefore(segments_.bounds[i + 1]) -
                          list_segments_.item_count();
    if (lists > 0)
      list_segments_.Add(lists, segments_.bytes[i], segments_.item_bytes[i]);
  }
}

// Their bounds are items.
Runs TableIndex::RunsOfLanes() const {
  const Lanes& lanes = reading_.lanes;
  Require(lanes.Bound(lanes.owned) == dealt_segments().item_count(),
          "The lanes must hold row_count rows.");
  // What is kept is read once, whichever lanes it serves.
  if (reading_.keeps) return Runs(segments_, Lanes{}, 0);
  Runs runs(dealt_segments(), lanes, reading_.buffer_bytes);
  for (int64_t& bound : runs.bounds) bound = ItemsOfDealt({0, bound}).end;
  return runs;
}

void TableIndex::SliceEvenly(int64_t block) {
  const BlockSize& size = blocks_[block];
  const bool divides = size.is_divisible && !reading_.shuffles &&
                       size.decoded_bytes > kMaxWholeBytes;
  const int64_t wide_bytes =
      std::min(reading_.columns * kMinSliceBytesPerColumn,
               reading_.buffer_bytes / kMinSlicesPerBuffer);
  const int64_t slices = size.decoded_bytes / std::max(kSliceBytes, wide_bytes);
  const int64_t step = DivideRoundingUp(
      size.rows,
      divides ? std::clamp<int64_t>(slices, 1, kMaxSlicesPerBlock) : 1);
  for (int64_t left = size.rows; left > 0; left -= step)
    AddSlices(block, row_count() + std::min(step, left), 1, left > step);
}

int64_t TableIndex::MostRowsOfRange(int64_t block) const {
  const BlockSize& size = blocks_[block];
  const int64_t ranges =
      size.is_divisible ? std::max(reading_.lanes.count, kMinRangesPerBuffer)
                        : reading_.lanes.count;
  const double bytes = std::max<double>(
      kRangeSlack * (reading_.buffer_bytes / ranges), kMinRangeBytes);
  if (bytes >= size.decoded_bytes) return size.rows;
  return std::max<int64_t>(size.rows * (bytes / size.decoded_bytes),
                           DivideRoundingUp(size.rows, kMaxSlicesPerBlock));
}

// A slice is some whole runs of one lane, or an equal part of one run.
void TableIndex::SliceByRuns(int64_t block, const Runs& runs) {
  const BlockSize& size = blocks_[block];
  const Span rows = RowsOfBlock(block), items = ItemsIn(rows);
  // Lanes share a small block. They also share one that must be decoded whole
  // for each range, if it is kept, or if so few of them make the table.
  const bool is_shared =
      size.decoded_bytes <=
          std::max(reading_.buffer_bytes / reading_.lanes.count / 4,
                   kMinRangeBytes) ||
      (!size.is_divisible &&
       (reading_.keeps || items.size() >= selection_.count() / 4));
  if (items.size() == 0 ||
      (is_shared &&
       (!size.is_divisible || size.decoded_bytes <= kMinRangeBytes ||
        items.size() > rows.size() / 2))) {
    // The end of a list from an earlier block comes at another time, and must
    // not keep all of this one loaded until then.
    const int64_t next =
        *std::lower_bound(runs.bounds.begin(), runs.bounds.end(), items.begin);
    if (items.begin < next && next < items.end)
      AddSlices(block, selection_.RowOf(next), 1, false);
    return AddSlices(block, rows.end, 1, false);
  }

  // Another shard's rows, or a filter's many, are not read.
  const int64_t least_left_out = rows.size() / 8,
                first = selection_.RowOf(items.begin),
                last = selection_.RowOf(items.end - 1);
  if (first - rows.begin > least_left_out) AddSlices(block, first, 1, false);
  const int64_t end =
      rows.end - last - 1 > least_left_out ? last + 1 : rows.end;

  const int64_t most = MostRowsOfRange(block);
  const auto end_of = [&](int64_t run) {
    const int64_t item = runs.bounds[run + 1];
    return item >= items.end ? end : selection_.RowOf(item);
  };
  for (int64_t run = FindInterval(runs.bounds, items.begin); row_count() < end;
       ++run) {
    const int64_t last_run =
        runs.piece_starts[FindInterval(runs.piece_starts, run) + 1] - 1;
    while (run < last_run && end_of(run + 1) - row_count() <= most) ++run;
    AddSlices(block, end_of(run),
              DivideRoundingUp(end_of(run) - row_count(), most),
              run < last_run);
  }
  if (end < rows.end) AddSlices(block, rows.end, 1, false);
}

void TableIndex::AddSlices(int64_t block, int64_t end, int64_t count,
                           bool is_continued) {
  const BlockSize& size = blocks_[block];
  for (; count > 0; --count) {
    const Span rows = {row_count(), row_count() + (end - row_count()) / count};
    const Span items = is_one_segment_ ? Span{0, 0} : ItemsIn(rows);
    // Part of a block that is decoded whole has to be copied out of it.
    const bool is_compact =
        (has_ranges() || (reading_.keeps && !is_one_segment_)) &&
        (items.size() < kMaxCompactShare * rows.size() ||
         (!size.is_divisible && rows.size() < size.rows));
    const int64_t decoded = ShareOf(size.decoded_bytes, rows.size(), size.rows);
    slices_.push_back(
        {block, items,
         is_compact ? ShareOf(decoded, items.size(), rows.size()) : decoded,
         is_compact, is_continued || count > 1});
    slice_bounds_.push_back(rows.end);
    if (items.size() == 0) continue;
    has_compact_slices_ |= is_compact;
    decoding_bytes_ = std::max(
        decoding_bytes_, size.is_divisible ? decoded : size.decoded_bytes);
  }
}

Span TableIndex::ItemsIn(Span rows) const {
  return {selection_.ItemsBefore(rows.begin), selection_.ItemsBefore(rows.end)};
}

Span TableIndex::RowsInBlock(int64_t slice) const {
  const int64_t first = block_bounds_[slices_[slice].block];
  return {slice_bounds_[slice] - first, slice_bounds_[slice + 1] - first};
}

int64_t TableIndex::DamageMark(int64_t slice) const {
  return RowsInBlock(slice).begin == 0
             ? slices_[slice].block
             : SaturatingAdd(blocks_.size(), slice_bounds_[slice]);
}

bool TableIndex::IsDamaged(int64_t slice,
                           const std::set<int64_t>& marks) const {
  if (marks.empty()) return false;
  if (has_ranges()) return marks.count(DamageMark(slice));
  const int64_t block = slices_[slice].block;
  const auto later =
      marks.upper_bound(SaturatingAdd(blocks_.size(), block_bounds_[block]));
  return marks.count(block) ||
         (later != marks.end() && *later <= DamageMark(slice));
}

}  // namespace tfdata_ext
