#include "kernels/ops/timeseries/scaled_columns.h"

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

template <typename Action>
auto WithValues(const tf::Tensor& column, Action action) {
  return column.dtype() == tf::DT_FLOAT
             ? action(static_cast<const float*>(column.data()))
             : action(static_cast<const double*>(column.data()));
}

template <typename Narrow>
void Spread(const std::vector<float>& values, int64_t place, int64_t width,
            tf::Tensor* out) {
  Narrow* data = static_cast<Narrow*>(out->data()) + place;
  for (size_t i = 0; i < values.size(); ++i)
    data[i * width] = static_cast<Narrow>(values[i]);
}

}  // namespace

int64_t LastStart(const tf::Tensor& column, const Cut& cut) {
  return column.dim_size(0) - 1 -
         SaturatingAdd(cut.offset,
                       SaturatingMultiply(cut.count - 1, cut.stride));
}

void CheckScalable(const tf::Tensor& column) {
  Require(
      column.dims() == 1 &&
          (column.dtype() == tf::DT_FLOAT || column.dtype() == tf::DT_DOUBLE),
      "A column to scale must be a vector of float32 or float64, got ",
      tf::DataTypeString(column.dtype()), column.shape().DebugString(), ".");
}

std::vector<Moments> MomentsOf(const tf::Tensor& column, const Cut& cut,
                               const std::vector<SeriesWindow>& windows) {
  return WithValues(column, [&](const auto* values) {
    return MomentsOfCuts(values, cut, windows);
  });
}

void ScaleInto(const tf::Tensor& column, const Cut& cut,
               const std::vector<SeriesWindow>& windows,
               const std::vector<Moments>& moments, int64_t place,
               int64_t width, tf::Tensor* out) {
  const auto scale = [&](auto* data, int64_t spacing) {
    WithValues(column, [&](const auto* values) {
      ScaleCuts(values, cut, windows, moments, data, spacing);
    });
  };
  if (out->dtype() == tf::DT_FLOAT)
    return scale(static_cast<float*>(out->data()) + place, width);
  if (out->dtype() == tf::DT_DOUBLE)
    return scale(static_cast<double*>(out->data()) + place, width);
  std::vector<float> wide(windows.size() * cut.count);
  scale(wide.data(), 1);
  if (out->dtype() == tf::DT_HALF)
    return Spread<Eigen::half>(wide, place, width, out);
  Spread<tf::bfloat16>(wide, place, width, out);
}

}  // namespace tfdata_ext
