#include "kernels/core/keys/groups.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/base/stop_scope.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kRowsPerCheck = 1 << 20;
constexpr int64_t kRowsAhead = 16;
// A larger group is sorted by its rows alone, so that it is not copied.
constexpr int64_t kMaxCopiedRows = 1 << 20;

void SortByTime(const int64_t* stored_times, Groups* groups) {
  std::vector<std::pair<int64_t, int32_t>> pairs;
  int64_t checked = 0;
  for (size_t key = 0; key + 1 < groups->starts.size(); ++key) {
    const int64_t first = groups->starts[key],
                  count = groups->starts[key + 1] - first;
    int64_t* const times = groups->times.data() + first;
    int32_t* const rows = groups->rows.data() + first;
    if (std::is_sorted(times, times + count)) continue;
    if (first - checked >= kRowsPerCheck) {
      StopScope::ThrowIfStopped();
      checked = first;
    }
    if (count > kMaxCopiedRows) {
      std::stable_sort(rows, rows + count, [&](int32_t a, int32_t b) {
        return stored_times[a] < stored_times[b];
      });
      for (int64_t i = 0; i < count; ++i) times[i] = stored_times[rows[i]];
      continue;
    }
    pairs.resize(count);
    for (int64_t i = 0; i < count; ++i) pairs[i] = {times[i], rows[i]};
    std::sort(pairs.begin(), pairs.end());
    for (int64_t i = 0; i < count; ++i) std::tie(times[i], rows[i]) = pairs[i];
  }
}

}  // namespace

Groups GroupRows(const int32_t* keys, const int64_t* times, int64_t count,
                 int64_t key_count) {
  Require(count <= kMaxGroupedRows, "At most ", kMaxGroupedRows,
          " rows can be sorted by key, got ", count, ".");
  Groups groups;
  groups.starts.resize(key_count + 1);
  for (int64_t row = 0; row < count; ++row) {
    if (keys[row] >= 0) ++groups.starts[keys[row] + 1];
  }
  std::partial_sum(groups.starts.begin(), groups.starts.end(),
                   groups.starts.begin());
  groups.rows = LargeArray<int32_t>(groups.size());
  if (times) groups.times = LargeArray<int64_t>(groups.size());

  std::vector<int32_t> next = groups.starts;
  int32_t* const sorted_rows = groups.rows.data();
  int64_t* const sorted_times = groups.times.data();
  for (int64_t row = 0; row < count; ++row) {
    if (row % kRowsPerCheck == 0) StopScope::ThrowIfStopped();
    if (row + kRowsAhead < count && keys[row + kRowsAhead] >= 0) {
      const int32_t place = next[keys[row + kRowsAhead]];
      __builtin_prefetch(sorted_rows + place, 1);
      if (times) __builtin_prefetch(sorted_times + place, 1);
    }
    if (keys[row] < 0) continue;
    const int32_t place = next[keys[row]]++;
    sorted_rows[place] = row;
    if (times) sorted_times[place] = times[row];
  }
  if (times) SortByTime(times, &groups);
  return groups;
}

}  // namespace tfdata_ext
