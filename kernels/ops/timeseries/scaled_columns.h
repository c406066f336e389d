#ifndef TFDATA_EXT_KERNELS_OPS_TIMESERIES_SCALED_COLUMNS_H_
#define TFDATA_EXT_KERNELS_OPS_TIMESERIES_SCALED_COLUMNS_H_

// Per-window scaling, on tensors.

#include <cstdint>
#include <vector>

#include "kernels/core/timeseries/scaling.h"
#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {

// No window starts earlier, so that sums of rows cannot overflow.
inline constexpr int64_t kEarliestStart = -(int64_t{1} << 61);

// The last row at which a window may start for `cut` to end within `column`.
int64_t LastStart(const tf::Tensor& column, const Cut& cut);

// Throws unless `column` is a vector of float32 or float64.
void CheckScalable(const tf::Tensor& column);

std::vector<Moments> MomentsOf(const tf::Tensor& column, const Cut& cut,
                               const std::vector<SeriesWindow>& windows);

// Writes value `place` of each row of `out`, whose rows have `width` floats.
void ScaleInto(const tf::Tensor& column, const Cut& cut,
               const std::vector<SeriesWindow>& windows,
               const std::vector<Moments>& moments, int64_t place,
               int64_t width, tf::Tensor* out);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TIMESERIES_SCALED_COLUMNS_H_
