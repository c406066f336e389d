#include "kernels/ops/base/tensors.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "kernels/core/base/pages.h"
#include "kernels/core/base/recycler.h"
#include "kernels/ops/base/guard.h"
#include "tensorflow/core/framework/allocation_description.pb.h"
#include "tensorflow/core/kernels/ragged_tensor_variant.h"

namespace tfdata_ext {
namespace {

// For smaller tensors, such as single rows, a lock costs more than it saves.
constexpr size_t kMinRecycledBytes = 512;
// Larger tensors get huge pages, which are cheap to fault in.
constexpr size_t kMaxRecycledBytes = 4 << 20, kMaxKeptBytes = 16 << 20;

// Never destroyed, since tensors may outlive any static.
Recycler& TensorMemory() {
  static auto* const recycler =
      new Recycler({kMinRecycledBytes, kMaxRecycledBytes, kMaxKeptBytes,
                    /*slack_bytes=*/kMaxKeptBytes,
                    [](size_t bytes) {
                      void* const data =
                          std::aligned_alloc(Recycler::kAlignment, bytes);
                      if (data) AdviseHugePages(data, bytes);
                      return data;
                    },
                    [](void* data, size_t) { std::free(data); }});
  return *recycler;
}

// Memory that no Allocator has given.
class HostBuffer : public tf::TensorBuffer {
 public:
  HostBuffer(void* data, size_t bytes) : TensorBuffer(data), bytes_(bytes) {}

  size_t size() const final { return bytes_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(
      tf::AllocationDescription* description) const override {
    description->set_requested_bytes(bytes_);
    description->set_allocator_name("tfdata_ext");
    description->set_ptr(reinterpret_cast<uintptr_t>(data()));
  }
  bool GetAllocatedBytes(size_t* bytes) const override {
    *bytes = bytes_;
    return true;
  }
  tsl::AllocatorMemoryType GetMemoryType() const override {
    return tsl::AllocatorMemoryType::kHostPageable;
  }

 private:
  const size_t bytes_;
};

// Unlike an Allocator, it is told its size as it is freed.
class RecycledBuffer : public HostBuffer {
 public:
  static_assert(Recycler::kAlignment % tf::Allocator::kAllocatorAlignment == 0);

  explicit RecycledBuffer(size_t bytes)
      : HostBuffer(TensorMemory().Take(bytes), bytes) {
    if (!data()) throw std::bad_alloc();
  }
  ~RecycledBuffer() override { TensorMemory().Give(data(), size()); }
};

class BorrowedBuffer : public HostBuffer {
 public:
  BorrowedBuffer(const void* data, size_t bytes,
                 std::shared_ptr<const void> loan)
      : HostBuffer(const_cast<void*>(data), bytes), loan_(std::move(loan)) {}

  // So that few ops put their results here, which would prolong the loan.
  bool OwnsMemory() const override { return false; }

 private:
  const std::shared_ptr<const void> loan_;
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
  if (tf::DataTypeCanUseMemcpy(dtype) && TensorMemory().IsFor(bytes)) {
    return tf::Tensor(
        dtype, std::move(checked),
        tf::core::RefCountPtr<tf::TensorBuffer>(new RecycledBuffer(bytes)));
  }
  tf::Tensor tensor(allocator, dtype, checked);
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  AdviseHugePages(tensor.data(), bytes);
  return tensor;
}

std::optional<tf::Tensor> Borrowed(Lendable& memory, const void* data,
                                   tf::DataType dtype,
                                   absl::Span<const int64_t> shape) {
  // Fewer are not worth holding a whole column for.
  constexpr size_t kMinBorrowedBytes = 512;
  tf::TensorShape sizes(shape);
  const size_t bytes = sizes.num_elements() * tf::DataTypeSize(dtype);
  if (bytes < kMinBorrowedBytes ||
      reinterpret_cast<uintptr_t>(data) % tf::Allocator::kAllocatorAlignment)
    return std::nullopt;
  std::shared_ptr<const void> loan = memory.Borrow();
  if (!loan) return std::nullopt;
  return tf::Tensor(dtype, std::move(sizes),
                    tf::core::RefCountPtr<tf::TensorBuffer>(
                        new BorrowedBuffer(data, bytes, std::move(loan))));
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
