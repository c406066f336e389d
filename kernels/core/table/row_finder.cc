#include "kernels/core/table/row_finder.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/base/pages.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kMaxBuckets = 4096;
constexpr size_t kStagedAtOnce = 4096;

}  // namespace

void RowFinder::Stage(const std::vector<std::vector<Span>>& batches) {
  Unstage();
  staged_rows_.clear();
  for (const std::vector<Span>& items : batches) {
    for (const Span& span : items) {
      index_.selection().ForEachRun(span, [&](int64_t row, int64_t count) {
        while (count-- > 0) staged_rows_.push_back(row++);
      });
    }
  }
  // Sorting by the high bits is enough, and takes two passes.
  const int64_t count = staged_rows_.size();
  int shift = 0;
  while (index_.row_count() >> shift >= std::min(count, kMaxBuckets)) ++shift;
  std::vector<uint32_t> starts((index_.row_count() >> shift) + 2), slots(count);
  for (const int64_t row : staged_rows_) ++starts[(row >> shift) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  sorted_rows_.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    slots[i] = starts[staged_rows_[i] >> shift]++;
    sorted_rows_[slots[i]] = staged_rows_[i];
  }

  char* const out = Scratch(count);
  std::set<int64_t> damaged;
  try {
    for (int64_t first = 0; first < count; first += kStagedAtOnce) {
      Clear();
      for (int64_t i = first;
           i < std::min<int64_t>(first + kStagedAtOnce, count); ++i)
        AddRun(sorted_rows_[i], 1, &damaged);
      layout_.Pack(rows_, gather_, out + first * layout_.row_bytes());
    }
  } catch (const Error&) {
    return;  // Its own batch will report it.
  }
  staged_slots_ = std::move(slots);
  next_staged_ = 0;
}

void RowFinder::ForgetRows() {
  count_ = 0;
  rows_.clear();
  packed_rows_.clear();
}

void RowFinder::Clear() {
  ForgetRows();
  if (index_.is_one_segment()) return;
  for (const int64_t slice : held_slices_) {
    held_[slice].reset();
    in_use_[slice] = nullptr;
  }
  held_slices_.clear();
}

int64_t RowFinder::Add(const std::vector<Span>& items,
                       std::set<int64_t>* damaged) {
  const int64_t before = count_;
  const bool needs_rows = staged_slots_.empty() || !layout_.has_all();
  for (const Span& span : items) {
    if (!needs_rows) {
      count_ += span.size();
      continue;
    }
    index_.selection().ForEachRun(
        span, [&](int64_t row, int64_t count) { AddRun(row, count, damaged); });
  }
  for (int64_t i = before; i < count_ && !staged_slots_.empty(); ++i)
    packed_rows_.push_back(scratch_.get() +
                           staged_slots_[next_staged_++] * layout_.row_bytes());
  return count_ - before;
}

void RowFinder::Confirm(std::set<int64_t>* damaged) {
  const auto unconfirmed = std::exchange(unconfirmed_, {});
  for (const auto& [origin, slices] : unconfirmed) {
    for (const int64_t slice : slices) in_use_[slice] = nullptr;
  }
  for (const auto& [origin, slices] : unconfirmed) {
    try {
      origin->CheckUnchanged();
    } catch (const Error& error) {
      if (error.is_passing()) throw;
      for (const int64_t slice : slices)
        damaged->insert(index_.DamageMark(slice));
      throw;
    }
  }
}

inline const Block* RowFinder::Hold(int64_t slice, std::set<int64_t>* damaged) {
  if (!damaged->empty() && index_.IsDamaged(slice, *damaged)) return nullptr;
  return in_use_[slice] ? in_use_[slice] : BeginUse(slice, damaged);
}

const Block* RowFinder::BeginUse(int64_t slice, std::set<int64_t>* damaged) {
  if (!held_[slice]) {
    try {
      held_[slice] = cache_.Get(slice);
    } catch (const Error& error) {
      if (!error.is_passing()) damaged->insert(index_.DamageMark(slice));
      throw;
    }
    held_slices_.push_back(slice);
  }
  const Block& block = *held_[slice];
  if (!block.empty() && block[0].origin) {
    if (unconfirmed_.empty()) block[0].origin->Guard();
    std::vector<int64_t>& slices = unconfirmed_[block[0].origin];
    if (slices.empty() || slices.back() != slice) slices.push_back(slice);
  }
  return in_use_[slice] = &block;
}

inline void RowFinder::AddRun(int64_t row, int64_t count,
                              std::set<int64_t>* damaged) {
  for (int64_t slice = index_.SliceAt(row); count > 0; ++slice) {
    int64_t start = index_.PlaceInSlice(slice, row),
            left = std::min(count, index_.RowsOf(slice).end - row);
    row += left;
    count -= left;
    const Block* block = Hold(slice, damaged);
    if (!block) continue;
    count_ += left;
    const Chunk* chunk = block->data();
    if (block->size() > 1) {
      // All but the last are usually of one size.
      chunk += std::min<int64_t>(start / chunk->rows, block->size() - 1);
      if (chunk->place > start || chunk->place + chunk->rows <= start) {
        chunk = &*std::prev(std::partition_point(
            block->begin(), block->end(),
            [&](const Chunk& own) { return own.place <= start; }));
      }
      start -= chunk->place;
    }
    for (; left > 0; ++chunk, start = 0) {
      const int64_t taken = std::min(left, chunk->rows - start);
      rows_.emplace_back() = {chunk, start, taken};
      left -= taken;
    }
  }
}

const char* const* RowFinder::PackedRows() {
  const int64_t row_bytes = layout_.row_bytes();
  if (staged_slots_.empty()) {
    const auto is_packed = [](const RowRun& run) { return run.chunk->packed; };
    if (std::none_of(rows_.begin(), rows_.end(), is_packed)) return nullptr;
    packed_rows_.resize(count_);
    const char** out = packed_rows_.data();
    bool has_loose_rows = false;
    for (const RowRun& run : rows_) {
      const char* const packed = run.chunk->packed;
      has_loose_rows |= !packed;
      for (int64_t i = run.start; i < run.start + run.count; ++i)
        *out++ = packed ? packed + i * row_bytes : nullptr;
    }
    if (has_loose_rows) PackLooseRows();
  }
  return packed_rows_.data();
}

// A chunk with a bad value is not packed, so that only its batch fails.
void RowFinder::PackLooseRows() {
  std::vector<RowRun> loose;
  std::copy_if(rows_.begin(), rows_.end(), std::back_inserter(loose),
               [](const RowRun& run) { return !run.chunk->packed; });
  char* next = Scratch(count_);
  layout_.Pack(loose, gather_, next);
  for (const char*& row : packed_rows_) {
    if (!row) row = std::exchange(next, next + layout_.row_bytes());
  }
}

char* RowFinder::Scratch(int64_t rows) {
  if (rows > scratch_rows_) {
    scratch_ = AllocatePages(rows * layout_.row_bytes());
    scratch_rows_ = rows;
  }
  return scratch_.get();
}

}  // namespace tfdata_ext
