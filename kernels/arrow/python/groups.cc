// Sorts rows by key and time, for Python's time series and lists.

#include "kernels/core/keys/groups.h"

#include <algorithm>

#include "kernels/arrow/python/reply.h"

namespace tfdata_ext {

// Fills `order`, which has room for every row, and the `key_count` + 1
// `starts`. `times` may be null. With `is_real` they are doubles.
PYTHON_FUNCTION const Reply* tfdata_ext_group_rows(
    const int32_t* keys, const void* times, bool is_real, int64_t count,
    int64_t key_count, int64_t* order, int64_t* starts) {
  return Replying([&] {
    if (is_real) {  // `order` is free until the rows are sorted.
      const auto* const reals = static_cast<const double*>(times);
      std::transform(reals, reals + count, order, OrderedBits);
      times = order;
    }
    const Groups groups =
        GroupRows(keys, static_cast<const int64_t*>(times), count, key_count);
    std::copy_n(groups.rows.data(), groups.size(), order);
    std::copy(groups.starts.begin(), groups.starts.end(), starts);
    return Numbers{};
  });
}

}  // namespace tfdata_ext
