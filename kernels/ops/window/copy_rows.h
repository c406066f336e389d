#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_COPY_ROWS_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_COPY_ROWS_H_

// The values of a tensor of any type.

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/core/base/error.h"
#include "kernels/ops/base/tensors.h"
#include "tensorflow/core/framework/resource_handle.h"
#include "tensorflow/core/framework/variant.h"

namespace tfdata_ext {

// Copies `count` rows of `width` values each, from the rows `first`,
// `first + step`, ... of `source` to consecutive rows of `target`, from `at`.
inline void CopyRows(const tf::Tensor& source, int64_t first, int64_t step,
                     int64_t count, int64_t width, tf::Tensor& target,
                     int64_t at) {
  if (count == 0 || width == 0) return;
  const auto copy_as = [&](auto value) {
    using T = decltype(value);
    const T* from = static_cast<const T*>(source.data()) + first * width;
    T* to = static_cast<T*>(target.data()) + at * width;
    if (step == 1) {
      std::copy_n(from, count * width, to);
    } else if (width == 1) {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
    } else {
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(from + i * step * width, width, to + i * width);
      }
    }
  };
  const tf::DataType dtype = source.dtype();
  if (dtype == tf::DT_STRING) return copy_as(tf::tstring());
  if (dtype == tf::DT_VARIANT) return copy_as(tf::Variant());
  if (dtype == tf::DT_RESOURCE) return copy_as(tf::ResourceHandle());
  switch (tf::DataTypeSize(dtype)) {
    case 1:
      return copy_as(std::array<char, 1>());
    case 2:
      return copy_as(std::array<char, 2>());
    case 4:
      return copy_as(std::array<char, 4>());
    case 8:
      return copy_as(std::array<char, 8>());
    case 16:
      return copy_as(std::array<char, 16>());
  }
  throw Error(Error::kInvalidArgument, "Tensors of type ",
              tf::DataTypeString(dtype),
              " cannot be windowed or packed. Cast them.");
}

// For a fingerprint. A variant or a resource has none.
inline absl::string_view BytesOfScalar(const tf::Tensor& scalar) {
  if (scalar.dtype() == tf::DT_STRING) return scalar.scalar<tf::tstring>()();
  return tf::DataTypeCanUseMemcpy(scalar.dtype()) ? scalar.tensor_data() : "";
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_COPY_ROWS_H_
