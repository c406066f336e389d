#include "kernels/core/table/load_schedule.h"

#include <algorithm>
#include <set>

#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kSlicesAhead = 3;
// What a shuffle holds, unless one batch needs more.
constexpr double kBuffersHeld = 1.75, kMinHeldBytes = 16 << 20;

}  // namespace

LoadSchedule::LoadSchedule(const TableIndex& index, const EpochOrder& order)
    : index_(index) {
  if (!index.reading().shuffles) return;
  std::vector<Span> used(index.slice_count(), {kInt64Max, 0});
  order.ForEachRun([&](Span dealt, Span positions) {
    const Span items = index.ItemsOfDealt(dealt);
    const int64_t last = index.SliceOfItem(items.end - 1);
    for (int64_t slice = index.SliceOfItem(items.begin); slice <= last;
         ++slice) {
      used[slice] = {std::min(used[slice].begin, positions.begin),
                     std::max(used[slice].end, positions.end)};
    }
  });
  for (int64_t slice = 0; slice < index.slice_count(); ++slice) {
    if (index.slice(slice).items.size() > 0)
      uses_.push_back({used[slice], slice});
  }
  std::stable_sort(uses_.begin(), uses_.end(), [](const Use& a, const Use& b) {
    return a.positions.begin < b.positions.begin;
  });
  for (const Use& use : uses_) {
    reaches_.push_back(
        std::max(use.positions.end, reaches_.empty() ? 0 : reaches_.back()));
  }
}

int64_t LoadSchedule::Update(Span now, int64_t horizon, int threads,
                             BlockCache& cache) {
  if (unchanged_.begin <= now.begin && now.begin < unchanged_.end &&
      now.end <= end_)
    return std::min(end_, horizon);
  Slices wanted;
  end_ = index_.reading().shuffles
             ? ListShuffled(now, horizon, &wanted)
             : index_.DealtBefore(ListInOrder(
                   index_.ItemsOfDealt(now),
                   index_.ItemsOfDealt({0, horizon}).end, threads, &wanted));
  const auto is_same = [](BlockCache::Wanted a, BlockCache::Wanted b) {
    return a.block == b.block;
  };
  if (!std::equal(wanted.begin(), wanted.end(), wanted_.begin(), wanted_.end(),
                  is_same)) {
    cache.Want(wanted);
    wanted_ = std::move(wanted);
  }
  return std::min(end_, horizon);
}

// A block for each thread and one to spare, within the budget. Here all
// positions are items.
int64_t LoadSchedule::ListInOrder(Span now, int64_t horizon, int threads,
                                  Slices* wanted) const {
  const Segments& segments = index_.segments();
  const int64_t budget = index_.reading().buffer_bytes;
  const int64_t needed_end = FindInterval(segments.bounds, now.end - 1) + 1;
  const int64_t segment_end = std::min(
      FindInterval(segments.bounds, horizon - 1) + 1, needed_end + threads + 1);
  const int64_t last_needed = index_.SliceOfItem(now.end - 1);
  int64_t bytes_ahead = 0, end = now.end;
  for (int64_t segment = FindInterval(segments.bounds, now.begin);
       segment < segment_end; ++segment) {
    if (segment >= needed_end)
      bytes_ahead = SaturatingAdd(bytes_ahead, segments.bytes[segment]);
    if (segment > needed_end && bytes_ahead > budget) break;
    const int64_t first =
        index_.SliceOfItem(std::max(segments.bounds[segment], now.begin));
    const int64_t last = index_.SliceOfItem(segments.bounds[segment + 1] - 1);
    // A block's slices are decoded in turn, so threads need whole blocks.
    const bool is_whole =
        segments.size() > 1 && segments.bytes[segment] <= budget;
    const int64_t stop =
        1 + (is_whole
                 ? last
                 : std::min(last, std::max(first, last_needed) + kSlicesAhead));
    for (int64_t slice = first; slice < stop; ++slice)
      wanted->push_back({slice, /*follows=*/slice > first});
    end = index_.slice(stop - 1).items.end;
    if (stop <= last) break;
  }
  return end;
}

// What is in use, and as much again of what comes next, within the budget.
int64_t LoadSchedule::ListShuffled(Span now, int64_t horizon, Slices* wanted) {
  const double budget =
      std::max(kBuffersHeld * index_.reading().buffer_bytes, kMinHeldBytes);
  std::vector<int64_t> slices;
  double needed = 0, held = 0;
  unchanged_ = {now.begin, kInt64Max};
  auto use = uses_.begin() +
             (std::upper_bound(reaches_.begin(), reaches_.end(), now.begin) -
              reaches_.begin());
  for (; use != uses_.end(); ++use) {
    if (use->positions.end <= now.begin) continue;
    const double bytes = index_.slice(use->slice).bytes + 1.0;
    if (use->positions.begin < now.end) {
      needed += bytes;
    } else if (use->positions.begin >= horizon || held >= 2 * needed ||
               held + bytes > budget) {
      break;
    }
    held += bytes;
    slices.push_back(use->slice);
    unchanged_.end = std::min(unchanged_.end, use->positions.end);
  }

  // A range goes on from the pages at which the one before it has stopped.
  const std::set<int64_t> listed(slices.begin(), slices.end());
  const auto follows = [&](int64_t slice) {
    return listed.count(slice) && listed.count(slice - 1) &&
           index_.slice(slice - 1).is_continued;
  };
  for (int64_t slice : slices) {
    if (follows(slice)) continue;
    wanted->push_back({slice});
    while (follows(++slice)) wanted->push_back({slice, /*follows=*/true});
  }
  return use == uses_.end() ? kInt64Max : use->positions.begin;
}

}  // namespace tfdata_ext
