#ifndef TFDATA_EXT_KERNELS_CORE_KEYS_GROUPS_H_
#define TFDATA_EXT_KERNELS_CORE_KEYS_GROUPS_H_

// Sorts rows by key, and each key's by time: for series, histories and lists.

#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/core/keys/large_array.h"

namespace tfdata_ext {

// So that a row's number, and two more, fit in 32 bits.
inline constexpr int64_t kMaxGroupedRows = 2'000'000'000;

// A *place* is a row's position in the sorted order.
struct Groups {
  int64_t size() const { return starts.back(); }

  // By key, its first place, and then the end of the last.
  std::vector<int32_t> starts;
  // By place.
  LargeArray<int32_t> rows;
  LargeArray<int64_t> times;
};

// `keys` are numbers below `key_count`, and a row with a negative one is left
// out. `times` may be null. Ties keep their order. It heeds the StopScope.
Groups GroupRows(const int32_t* keys, const int64_t* times, int64_t count,
                 int64_t key_count);

// An integer that sorts as this time does, and back.
inline int64_t OrderedBits(double time) {
  time += 0.0;  // -0.0 is 0.0.
  int64_t bits;
  std::memcpy(&bits, &time, sizeof(bits));
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

inline double FromOrderedBits(int64_t bits) {
  if (bits < 0) bits ^= INT64_MAX;
  double time;
  std::memcpy(&time, &bits, sizeof(time));
  return time;
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_KEYS_GROUPS_H_
