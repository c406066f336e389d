#include "kernels/ops/base/tensors.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/core/base/pages.h"
#include "kernels/core/base/recycler.h"
#include "kernels/ops/base/guard.h"
#include "tensorflow/core/kernels/ragged_tensor_variant.h"

namespace tfdata_ext {
namespace {

class RecyclingAllocator : public tf::Allocator {
 public:
  // Never destroyed, since tensors may outlive any static.
  static RecyclingAllocator* Get() {
    static auto* const allocator = new RecyclingAllocator;
    return allocator;
  }

  std::string Name() override { return "tfdata_ext"; }
  void* AllocateRaw(size_t, size_t bytes) override {
    static_assert(Recycler::kAlignment % kAllocatorAlignment == 0);
    return recycler_.Take(bytes);
  }
  void DeallocateRaw(void* data) override { recycler_.Give(data); }
  tsl::AllocatorMemoryType GetMemoryType() const override {
    return tsl::AllocatorMemoryType::kHostPageable;
  }

 private:
  Recycler recycler_;
};

}  // namespace

tf::Tensor Allocate(tf::Allocator* allocator, tf::DataType dtype,
                    absl::Span<const int64_t> shape, int64_t max_bytes) {
  int64_t bytes = dtype == tf::DT_STRING ? sizeof(tf::tstring)
                                         : std::max(tf::DataTypeSize(dtype), 1);
  for (int64_t size : shape) bytes = SaturatingMultiply(bytes, size);
  if (bytes > max_bytes) {
    throw Error(Error::kInvalidArgument, "A tensor of shape [",
                absl::StrJoin(shape, ", "), "] is over the limit of ",
                max_bytes >> 30, " GiB")
        .Advise("Use a smaller batch, window or shape.");
  }
  tf::TensorShape checked;
  ThrowIfError(tf::TensorShape::BuildTensorShape(shape, &checked));
  if (tf::DataTypeCanUseMemcpy(dtype) && Recycler::IsFor(bytes)) {
    allocator = RecyclingAllocator::Get();
  }
  tf::Tensor tensor(allocator, dtype, checked);
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  AdviseHugePages(tensor.data(), bytes);
  return tensor;
}

tf::Tensor MakeRagged(tf::Tensor values,
                      const std::vector<tf::Tensor>& splits) {
  tf::Tensor ragged(tf::DT_VARIANT, {});
  ragged.scalar<tf::Variant>()() =
      tf::RaggedTensorVariant(std::move(values), splits);
  return ragged;
}

std::vector<tf::Tensor> DenseParts(const tf::Tensor& tensor) {
  if (tensor.dtype() != tf::DT_VARIANT) return {tensor};
  const auto* ragged =
      tensor.scalar<tf::Variant>()().get<tf::RaggedTensorVariant>();
  std::vector<tf::Tensor> parts = ragged->nested_splits();
  parts.push_back(ragged->values());
  return parts;
}

}  // namespace tfdata_ext
