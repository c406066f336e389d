#ifndef TFDATA_EXT_KERNELS_CORE_KEYS_TIME_SEARCH_H_
#define TFDATA_EXT_KERNELS_CORE_KEYS_TIME_SEARCH_H_

// Finds a key's last events before a time. A history takes several, and a
// lookup by time one.

#include <cstdint>
#include <optional>

#include "kernels/core/keys/groups.h"

namespace tfdata_ext {

struct PlaceRange {
  int32_t size() const { return end - begin; }

  int32_t begin;
  int32_t end;
};

struct TimeSearch {
  // For each row, the places of its events. A row with a negative key has none.
  void Find(const Groups& events, const int32_t* keys, const int64_t* times,
            int64_t rows, PlaceRange* found) const;
  // How long before a row's `time` an event was, in the unit of `max_age`.
  double Age(int64_t time, int64_t event_time) const;

  // The most events for a row.
  int64_t size = 1;
  // Whether an event at the row's own time counts.
  bool is_inclusive = false;
  // Whether times, and `max_age`, are the OrderedBits of floats.
  bool is_real = false;
  // Otherwise the units of the rows and of the events, as multiples of a unit
  // that `max_age` is in.
  int64_t row_tick = 1;
  int64_t event_tick = 1;
  std::optional<int64_t> max_age;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_KEYS_TIME_SEARCH_H_
