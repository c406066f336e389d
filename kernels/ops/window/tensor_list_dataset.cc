#include "kernels/ops/window/tensor_list_dataset.h"

#include <mutex>
#include <utility>

namespace tfdata_ext {
namespace {

constexpr char kOp[] = "Ext>TensorListDataset";
constexpr char kPosition[] = "position";

// Only a window that was written into a graph or a checkpoint comes from this.
REGISTER_OP("Ext>TensorListDataset")
    .Input("tensors: N * T")
    .Attr("N: int >= 1")
    .Attr("T: type")
    .SetDoNotOptimize()
    .OUTPUTS_DATASET();

class TensorListDatasetOp : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

 protected:
  void MakeDataset(tf::OpKernelContext* ctx,
                   tf::data::DatasetBase** output) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { *output = Make(ctx); }));
  }

 private:
  TensorListDataset* Make(tf::OpKernelContext* ctx) const {
    tf::DataTypeVector dtypes;
    std::vector<tf::PartialTensorShape> shapes;
    ThrowIfError(tf::GetNodeAttr(def(), "output_types", &dtypes));
    ThrowIfError(tf::GetNodeAttr(def(), "output_shapes", &shapes));
    Require(dtypes.size() == 1 && shapes.size() == 1,
            "output_types and output_shapes must have one entry each, got ",
            dtypes.size(), " and ", shapes.size(), ".");
    std::vector<tf::Tensor> tensors;
    for (int i = 0; i < ctx->num_inputs(); ++i) {
      tensors.push_back(ctx->input(i));
    }
    Require(tensors[0].dtype() == dtypes[0], "The output is declared ",
            tf::DataTypeString(dtypes[0]), ", but the tensors are ",
            tf::DataTypeString(tensors[0].dtype()), ".");
    return new TensorListDataset(std::move(tensors), dtypes[0], shapes[0]);
  }
};

REGISTER_KERNEL_BUILDER(Name("Ext>TensorListDataset").Device(tf::DEVICE_CPU),
                        TensorListDatasetOp);

class TensorListIterator : public tf::data::DatasetIterator<TensorListDataset> {
 public:
  using DatasetIterator::DatasetIterator;

  bool SymbolicCheckpointCompatible() const override { return true; }

 private:
  int64_t size() const { return dataset()->tensors().size(); }

  absl::Status GetNextInternal(tf::data::IteratorContext*,
                               std::vector<tf::Tensor>* element,
                               bool* end_of_sequence) override {
    std::lock_guard lock(mutex_);
    *end_of_sequence = position_ == size();
    if (*end_of_sequence) return absl::OkStatus();
    return Guarded([&] { *element = {dataset()->tensors()[position_++]}; });
  }

  absl::Status SaveInternal(tf::data::SerializationContext*,
                            tf::data::IteratorStateWriter* writer) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      CheckpointWriter(writer, prefix(), size()).Integer(kPosition, position_);
    });
  }

  absl::Status RestoreInternal(tf::data::IteratorContext*,
                               tf::data::IteratorStateReader* reader) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      position_ = CheckpointReader(reader, prefix(), size())
                      .Integer(kPosition, 0, size());
    });
  }

  std::mutex mutex_;
  int64_t position_ TF_GUARDED_BY(mutex_) = 0;
};

}  // namespace

TensorListDataset::TensorListDataset(std::vector<tf::Tensor> tensors,
                                     tf::DataType dtype,
                                     const tf::PartialTensorShape& shape)
    : DatasetBase(tf::data::DatasetContext({kOp, "window"})),
      tensors_(std::move(tensors)),
      dtypes_{dtype},
      shapes_{shape} {}

std::unique_ptr<tf::data::IteratorBase> TensorListDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<TensorListIterator>(
      TensorListIterator::Params{this, prefix + "::ExtTensorList"});
}

absl::Status TensorListDataset::AsGraphDefInternal(
    tf::data::SerializationContext* ctx, DatasetGraphDefBuilder* builder,
    tf::Node** node) const {
  // A rewrite answers this by passing the dataset through as it is.
  if (ctx->is_graph_rewrite()) {
    return absl::UnimplementedError("A window has nothing to rewrite.");
  }
  return Guarded([&] {
    std::vector<tf::Node*> nodes(tensors_.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      ThrowIfError(builder->AddDatasetOrTensor(ctx, tensors_[i], &nodes[i]));
    }
    return builder->AddDataset(this, {}, {{0, nodes}}, {}, node);
  });
}

}  // namespace tfdata_ext
