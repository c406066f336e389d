#ifndef TFDATA_EXT_KERNELS_OPS_BASE_KERNEL_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_BASE_KERNEL_DATASET_H_

// What every dataset op here shares: reading its arguments, and writing itself
// back into a graph.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/base/limits.h"
#include "kernels/ops/base/checkpoint.h"
#include "kernels/ops/base/guard.h"
#include "kernels/ops/base/tensors.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/dataset.h"
#include "tensorflow/core/framework/op.h"

// The part of a REGISTER_OP that tf.data expects of every dataset op.
#define OUTPUTS_DATASET()                                                   \
  Output("handle: variant")                                                 \
      .Attr("output_types: list(type) >= 1")                                \
      .Attr("output_shapes: list(shape) >= 1")                              \
      .Attr("metadata: string = ''")                                        \
      .SetTypeConstructor(::tensorflow::full_type::VariadicTensorContainer( \
          ::tensorflow::TFT_DATASET, "output_types"))                       \
      .SetShapeFn(::tensorflow::shape_inference::ScalarShape)

namespace tfdata_ext {

// A dataset that keeps its op's inputs and attrs, and serializes as those. An
// input named "input_dataset" is its upstream, and one named "state" is a
// SourceState. A subclass's constructor throws for wrong arguments.
class KernelDataset : public tf::data::DatasetBase {
 public:
  explicit KernelDataset(tf::OpKernelContext* ctx);

  const tf::DataTypeVector& output_dtypes() const final { return dtypes_; }
  const std::vector<tf::PartialTensorShape>& output_shapes() const final {
    return shapes_;
  }
  std::string DebugString() const final { return type_string(); }
  absl::Status InputDatasets(
      std::vector<const DatasetBase*>* inputs) const final;
  absl::Status CheckExternalState() const final;

  // Null for a source.
  const DatasetBase* upstream() const { return upstream_; }

 protected:
  absl::Status AsGraphDefInternal(tf::data::SerializationContext* ctx,
                                  DatasetGraphDefBuilder* builder,
                                  tf::Node** node) const final;
  virtual int64_t ExportedStateBytes() const { return 0; }

  const std::vector<tf::Tensor>& InputList(const std::string& name) const;
  const tf::Tensor& Input(const std::string& name, int rank) const;

  template <typename T>
  const T& Scalar(const std::string& name) const {
    return Input(name, 0).scalar<T>()();
  }
  int64_t Integer(const std::string& name, int64_t minimum) const;

  template <typename T>
  T Attr(const std::string& name) const {
    T value;
    ThrowIfError(tf::GetNodeAttr(tf::AttrSlice(def_), name, &value));
    return value;
  }

 private:
  struct Argument {
    std::string name;
    bool is_list;
    std::vector<tf::Tensor> tensors;
  };

  tf::NodeDef def_;
  std::vector<Argument> arguments_;
  const DatasetBase* upstream_ = nullptr;  // Kept alive by `arguments_`.
  tf::DataTypeVector dtypes_;
  std::vector<tf::PartialTensorShape> shapes_;
};

// The op kernel that makes a `Dataset`.
template <typename Dataset>
class KernelDatasetOp : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

 protected:
  void MakeDataset(tf::OpKernelContext* ctx,
                   tf::data::DatasetBase** output) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { *output = new Dataset(ctx); }));
  }
};

// Throws if a graph cannot hold this many bytes.
void CheckExportSize(int64_t bytes);

// For loops that may run long without yielding an element.
inline void ThrowIfCancelled(tf::CancellationManager* cancellation) {
  if (cancellation && cancellation->IsCancelled()) {
    ThrowIfError(absl::CancelledError("The iterator was cancelled."));
  }
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_BASE_KERNEL_DATASET_H_
