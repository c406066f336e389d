#include "kernels/core/keys/time_search.h"

#include <algorithm>

namespace tfdata_ext {
namespace {

// This many searches take their steps in turn, so that their misses overlap.
constexpr int64_t kSideBySide = 64;

// The latest time that an event may have, which may lie outside int64.
__int128 LatestEvent(const TimeSearch& search, int64_t time) {
  const __int128 latest =
      __int128{time} * search.row_tick - !search.is_inclusive;
  if (search.event_tick == 1) return latest;
  return latest / search.event_tick - (latest % search.event_tick < 0);
}

__int128 WholeAge(const TimeSearch& search, int64_t time, int64_t event_time) {
  return __int128{time} * search.row_tick -
         __int128{event_time} * search.event_tick;
}

bool IsTooOld(const TimeSearch& search, int64_t time, int64_t event_time) {
  return search.is_real
             ? search.Age(time, event_time) > FromOrderedBits(*search.max_age)
             : WholeAge(search, time, event_time) > *search.max_age;
}

void FindSideBySide(const TimeSearch& search, const Groups& events,
                    const int32_t* keys, const int64_t* times, int64_t rows,
                    PlaceRange* found) {
  const int64_t* const event_times = events.times.data();
  int64_t latest[kSideBySide];
  // The end lies within `left` places after `found[i].end`.
  int32_t left[kSideBySide];
  int32_t most = 0;
  for (int64_t i = 0; i < rows; ++i) {
    const __int128 bound = LatestEvent(search, times[i]);
    const bool has_none = keys[i] < 0 || bound < INT64_MIN;
    const int32_t first = has_none ? 0 : events.starts[keys[i]];
    latest[i] = std::min<__int128>(bound, INT64_MAX);
    left[i] = has_none ? 0 : events.starts[keys[i] + 1] - first;
    found[i] = {first, first};
    most = std::max(most, left[i]);
    __builtin_prefetch(event_times + first + left[i] / 2);
  }
  for (; most > 0; most /= 2) {
    for (int64_t i = 0; i < rows; ++i) {
      if (left[i] == 0) continue;
      const int32_t half = left[i] / 2;
      // By arithmetic, since a branch would be guessed wrong half of the time.
      const int32_t is_early = event_times[found[i].end + half] <= latest[i];
      found[i].end += (left[i] - half) & -is_early;
      left[i] = half;
      __builtin_prefetch(event_times + found[i].end + half / 2);
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    PlaceRange& range = found[i];
    range.begin = range.end - std::min<int64_t>(range.size(), search.size);
    if (!search.max_age) continue;
    range.begin =
        std::partition_point(
            event_times + range.begin, event_times + range.end,
            [&](int64_t own) { return IsTooOld(search, times[i], own); }) -
        event_times;
  }
}

}  // namespace

void TimeSearch::Find(const Groups& events, const int32_t* keys,
                      const int64_t* times, int64_t rows,
                      PlaceRange* found) const {
  for (int64_t first = 0; first < rows; first += kSideBySide) {
    FindSideBySide(*this, events, keys + first, times + first,
                   std::min(kSideBySide, rows - first), found + first);
  }
}

double TimeSearch::Age(int64_t time, int64_t event_time) const {
  if (is_real) return FromOrderedBits(time) - FromOrderedBits(event_time);
  const __int128 age = WholeAge(*this, time, event_time);
  // The conversion of 64 bits is one instruction.
  return age == int64_t(age) ? double(int64_t(age)) : double(age);
}

}  // namespace tfdata_ext
