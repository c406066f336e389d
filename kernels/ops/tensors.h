#ifndef TFDATA_EXT_KERNELS_OPS_TENSORS_H_
#define TFDATA_EXT_KERNELS_OPS_TENSORS_H_

// Makes the tensors of an element.

#include <cstdint>
#include <vector>

#include "kernels/core/limits.h"
#include "tensorflow/core/framework/tensor.h"

namespace tfdata_ext {

namespace tf = ::tensorflow;

// A new tensor. Throws if it would be over `max_bytes` or memory runs out.
tf::Tensor Allocate(tf::Allocator* allocator, tf::DataType dtype,
                    absl::Span<const int64_t> shape,
                    int64_t max_bytes = kMaxTensorBytes);

// The scalar variant that tf.data carries under a RaggedTensorSpec.
tf::Tensor MakeRagged(tf::Tensor values, const std::vector<tf::Tensor>& splits);

// The tensor itself or, for a ragged one, its values and splits.
std::vector<tf::Tensor> DenseParts(const tf::Tensor& tensor);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TENSORS_H_
