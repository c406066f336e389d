#ifndef TFDATA_EXT_KERNELS_CORE_TIMESERIES_SCALING_H_
#define TFDATA_EXT_KERNELS_CORE_TIMESERIES_SCALING_H_

// Centers and scales each window by its own values. `In` and `Out` are float
// or double, and the arithmetic is in double.

#include <cstdint>
#include <vector>

#include "kernels/core/timeseries/cut.h"

namespace tfdata_ext {

struct Moments {
  double center = 0;
  double scale = 1;
};

// For each window, the mean and population deviation of the finite values in
// its cut. A deviation that is 0, or comes from rounding alone, counts as 1.
template <typename In>
std::vector<Moments> MomentsOfCuts(const In* column, const Cut& cut,
                                   const std::vector<SeriesWindow>& windows);

// Writes `cut.count` values for each window, `spacing` apart. Padding and NaN
// give 0.
template <typename In, typename Out>
void ScaleCuts(const In* column, const Cut& cut,
               const std::vector<SeriesWindow>& windows,
               const std::vector<Moments>& moments, Out* out, int64_t spacing);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TIMESERIES_SCALING_H_
