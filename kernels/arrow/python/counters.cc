// Counts and sums the values of columns for `adapt`.

#include <vector>

#include "kernels/arrow/python/reply.h"
#include "kernels/core/table/moments.h"
#include "kernels/core/table/tally.h"

namespace tfdata_ext {
namespace {

struct Counter {
  Numbers Choose(std::vector<uint32_t> ids) {
    chosen = std::move(ids);
    int64_t bytes = 0;
    for (const uint32_t id : chosen) bytes += counts.values().token(id).size();
    return {int64_t(chosen.size()), bytes};
  }

  ValueCounter counts;
  std::vector<uint32_t> chosen;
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

// Chooses the values that are kept. Gives their number and their bytes.
PYTHON_FUNCTION const Reply* tfdata_ext_rank_values(Counter* counter,
                                                    int64_t min_count,
                                                    int64_t max_size,
                                                    bool as_numbers) {
  return Replying([&] {
    return counter->Choose(
        counter->counts.Ranked(min_count, max_size, as_numbers));
  });
}

// Likewise for all the values that were not chosen last.
PYTHON_FUNCTION const Reply* tfdata_ext_choose_others(Counter* counter) {
  return Replying([&] {
    std::vector<bool> was_chosen(counter->counts.values().size());
    for (const uint32_t id : counter->chosen) was_chosen[id] = true;
    std::vector<uint32_t> others;
    for (uint32_t id = 0; id < was_chosen.size(); ++id) {
      if (!was_chosen[id]) others.push_back(id);
    }
    return counter->Choose(std::move(others));
  });
}

// Fills the buffers of an Arrow array with the chosen values, and `counts`.
PYTHON_FUNCTION void tfdata_ext_copy_chosen(const Counter* counter,
                                            int64_t* offsets, char* text,
                                            int64_t* counts) {
  *offsets = 0;
  for (const uint32_t id : counter->chosen) {
    const std::string_view value = counter->counts.values().token(id);
    offsets[1] = *offsets + value.copy(text + *offsets, value.size());
    ++offsets;
    *counts++ = counter->counts.count(id);
  }
}

PYTHON_FUNCTION void tfdata_ext_delete_counter(Counter* counter) {
  delete counter;
}

PYTHON_FUNCTION void tfdata_ext_add_moments(Moments* moments, int64_t width,
                                            bool takes_log,
                                            const double* values,
                                            int64_t rows) {
  AddByPosition(values, rows, width, takes_log, moments);
}

PYTHON_FUNCTION void tfdata_ext_deviations(const Moments* moments,
                                           int64_t width, bool takes_log,
                                           double* out) {
  for (int64_t i = 0; i < width; ++i) out[i] = moments[i].Deviation(takes_log);
}

}  // namespace tfdata_ext
