#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_PADDED_BATCH_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_PADDED_BATCH_H_

#include <cstdint>

#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {

// A dense or ragged batch, filled up to `rows` with zeros, empty strings and
// empty lists. `row_shape` gives the sizes that a ragged one's type fixes.
tf::Tensor PaddedBatch(const tf::Tensor& batch, int64_t rows,
                       const tf::PartialTensorShape& row_shape,
                       tf::Allocator* allocator);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_PADDED_BATCH_H_
