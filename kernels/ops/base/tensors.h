#ifndef TFDATA_EXT_KERNELS_OPS_BASE_TENSORS_H_
#define TFDATA_EXT_KERNELS_OPS_BASE_TENSORS_H_

// Makes the tensors of an element.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/core/base/lendable.h"
#include "kernels/core/base/limits.h"
#include "tensorflow/core/framework/tensor.h"

namespace tfdata_ext {

namespace tf = ::tensorflow;

// A new tensor. Throws if it would be over `max_bytes` or memory runs out.
tf::Tensor Allocate(tf::Allocator* allocator, tf::DataType dtype,
                    absl::Span<const int64_t> shape,
                    int64_t max_bytes = kMaxTensorBytes);

// A tensor that points into `memory` at `data`, if that is allowed and pays.
std::optional<tf::Tensor> Borrowed(Lendable& memory, const void* data,
                                   tf::DataType dtype,
                                   absl::Span<const int64_t> shape);

template <typename T>
tf::Tensor ToTensor(const std::vector<T>& values,
                    tf::Allocator* allocator = tf::cpu_allocator(),
                    int64_t max_bytes = kMaxTensorBytes) {
  tf::Tensor tensor =
      Allocate(allocator, tf::DataTypeToEnum<T>::value,
               {static_cast<int64_t>(values.size())}, max_bytes);
  std::copy(values.begin(), values.end(), tensor.flat<T>().data());
  return tensor;
}

template <typename T>
std::vector<T> ToVector(const tf::Tensor& tensor) {
  const T* first = tensor.flat<T>().data();
  return std::vector<T>(first, first + tensor.NumElements());
}

// The scalar variant that tf.data carries under a RaggedTensorSpec.
tf::Tensor MakeRagged(tf::Tensor values, const std::vector<tf::Tensor>& splits);

// The tensor itself or, for a ragged one, its values and splits.
std::vector<tf::Tensor> DenseParts(const tf::Tensor& tensor);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_BASE_TENSORS_H_
