// Counts and sums the values of columns for `adapt`.

#include <vector>

#include "kernels/arrow/python/reply.h"
#include "kernels/core/table/moments.h"
#include "kernels/core/table/tally.h"

namespace tfdata_ext {
namespace {

struct Counter {
  ValueCounter counts;
  std::vector<uint32_t> ranked;
};

}  // namespace

// Gives an address for the functions below, which one thread at a time may use.
PYTHON_FUNCTION const Reply* tfdata_ext_new_counter() {
  return Replying(
      [] { return Numbers{reinterpret_cast<intptr_t>(new Counter)}; });
}

// Gives the number of distinct values so far, and their bytes.
PYTHON_FUNCTION const Reply* tfdata_ext_add_tally(Counter* counter,
                                                  const char* tally,
                                                  int64_t size) {
  return Replying([&] {
    counter->counts.Add(std::string_view(tally, size));
    const StringIndex& values = counter->counts.values();
    return Numbers{int64_t(values.size()), int64_t(values.text_bytes())};
  });
}

// Gives the number of values that are kept, and their bytes.
PYTHON_FUNCTION const Reply* tfdata_ext_rank_values(Counter* counter,
                                                    int64_t min_count,
                                                    int64_t max_size,
                                                    bool as_numbers) {
  return Replying([&] {
    counter->ranked = counter->counts.Ranked(min_count, max_size, as_numbers);
    int64_t bytes = 0;
    for (const uint32_t id : counter->ranked)
      bytes += counter->counts.values().token(id).size();
    return Numbers{int64_t(counter->ranked.size()), bytes};
  });
}

// Fills the buffers of an Arrow array with the values that were ranked last.
PYTHON_FUNCTION void tfdata_ext_copy_ranked(const Counter* counter,
                                            int64_t* offsets, char* text) {
  *offsets = 0;
  for (const uint32_t id : counter->ranked) {
    const std::string_view value = counter->counts.values().token(id);
    offsets[1] = *offsets + value.copy(text + *offsets, value.size());
    ++offsets;
  }
}

PYTHON_FUNCTION void tfdata_ext_delete_counter(Counter* counter) {
  delete counter;
}

PYTHON_FUNCTION void tfdata_ext_add_moments(Moments* moments,
                                            const double* values,
                                            int64_t size) {
  moments->Add(values, size);
}

}  // namespace tfdata_ext
