#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_TENSOR_LIST_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_TENSOR_LIST_DATASET_H_

#include <memory>
#include <string>
#include <vector>

#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {

// One window: a dataset whose elements are the given tensors. TensorFlow's own
// class for this cannot be part of a symbolic checkpoint.
//
// Not a KernelDataset, since an iterator makes it with no op.
class TensorListDataset : public tf::data::DatasetBase {
 public:
  TensorListDataset(std::vector<tf::Tensor> tensors, tf::DataType dtype,
                    const tf::PartialTensorShape& shape);

  const std::vector<tf::Tensor>& tensors() const { return tensors_; }

  const tf::DataTypeVector& output_dtypes() const override { return dtypes_; }
  const std::vector<tf::PartialTensorShape>& output_shapes() const override {
    return shapes_;
  }
  std::string DebugString() const override { return type_string(); }
  int64_t AllocatedBytes() const override {
    return tf::data::GetAllocatedBytes(tensors_);
  }
  int64_t TotalBytes() const override {
    return tf::data::GetTotalBytes(tensors_);
  }
  absl::Status InputDatasets(std::vector<const DatasetBase*>*) const override {
    return absl::OkStatus();
  }
  absl::Status CheckExternalState() const override { return absl::OkStatus(); }

 protected:
  int64_t CardinalityInternal(tf::data::CardinalityOptions) const override {
    return tensors_.size();
  }
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;
  absl::Status AsGraphDefInternal(tf::data::SerializationContext* ctx,
                                  DatasetGraphDefBuilder* builder,
                                  tf::Node** node) const override;

 private:
  const std::vector<tf::Tensor> tensors_;
  const tf::DataTypeVector dtypes_;
  const std::vector<tf::PartialTensorShape> shapes_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_TENSOR_LIST_DATASET_H_
