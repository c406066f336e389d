// Windows as nested datasets, one for each leaf of the input.

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/ops/window/buffering_iterator.h"
#include "kernels/ops/window/tensor_list_dataset.h"
#include "kernels/ops/window/windowing_dataset.h"

namespace tfdata_ext {
namespace {

REGISTER_OP("Ext>WindowDataset")
    .Input("input_dataset: variant")
    .Input("size: int64")
    .Input("shift: int64")
    .Input("stride: int64")
    .Input("drop_remainder: bool")
    .OUTPUTS_DATASET();

constexpr char kToSkip[] = "to_skip";
constexpr char kBuffered[] = "buffered";

class WindowDataset : public WindowingDataset {
 public:
  explicit WindowDataset(tf::OpKernelContext* ctx) : WindowingDataset(ctx) {
    for (size_t leaf = 0; leaf < leaf_count(); ++leaf) {
      Require(output_dtypes()[leaf] == tf::DT_VARIANT &&
                  output_shapes()[leaf].dims() <= 0,
              "A window is a scalar variant, but output ", leaf,
              " is declared ", tf::DataTypeString(output_dtypes()[leaf]), " ",
              output_shapes()[leaf].DebugString(), ".");
    }
  }

 protected:
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;
};

class WindowIterator : public BufferingIterator<WindowDataset> {
 public:
  using BufferingIterator::BufferingIterator;

 private:
  // An error takes an element's place, and fails the windows that select it.
  struct Slot {
    absl::Status status;
    std::vector<tf::Tensor> element;
  };

  std::shared_ptr<tf::data::model::Node> CreateNode(
      tf::data::IteratorContext*,
      tf::data::model::Node::Args args) const override {
    return tf::data::model::MakeKnownRatioNode(std::move(args),
                                               dataset()->windowing().shift);
  }

  absl::Status Next(tf::data::IteratorContext* ctx,
                    std::vector<tf::Tensor>* element) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Windowing& windowing = dataset()->windowing();
    while (!input_ended() && slots_.size() < windowing.Span()) {
      Slot slot;
      slot.status = ReadInput(ctx, &slot.element);
      if (IsPassingFault(slot.status)) return slot.status;
      if (input_ended()) break;
      if (to_skip_ > 0) {
        --to_skip_;
      } else {
        Push(ctx, std::move(slot));
      }
    }
    if (windowing.Count(slots_.size()) == 0) return absl::OkStatus();

    const absl::Status status = Guarded([&] { MakeWindows(element); });
    if (IsPassingFault(status)) return status;
    for (to_skip_ = windowing.shift; to_skip_ > 0 && !slots_.empty();
         --to_skip_) {
      Pop(ctx);
    }
    return status;
  }

  void MakeWindows(std::vector<tf::Tensor>* windows) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Windowing& windowing = dataset()->windowing();
    const tf::data::DatasetBase* upstream = dataset()->upstream();
    const int64_t length = windowing.Length(slots_.size());
    for (size_t leaf = 0; leaf < dataset()->leaf_count(); ++leaf) {
      std::vector<tf::Tensor> rows;
      rows.reserve(length);
      for (int64_t j = 0; j < length; ++j) {
        const Slot& slot = slots_[j * windowing.stride];
        ThrowIfError(slot.status);
        rows.push_back(slot.element[leaf]);
      }
      tf::Tensor& handle =
          windows->emplace_back(tf::DT_VARIANT, tf::TensorShape());
      auto* window = new TensorListDataset(std::move(rows),
                                           upstream->output_dtypes()[leaf],
                                           upstream->output_shapes()[leaf]);
      window->Initialize(/*metadata=*/{});
      ThrowIfError(tf::data::StoreDatasetInVariantTensor(window, &handle));
    }
  }

  void Push(tf::data::IteratorContext* ctx, Slot slot)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    slots_.push_back(std::move(slot));
    RecordBufferEnqueue(ctx, slots_.back().element);
  }

  void Pop(tf::data::IteratorContext* ctx) TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    RecordBufferDequeue(ctx, slots_.front().element);
    slots_.pop_front();
  }

  void SaveBuffer(CheckpointWriter& writer) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    writer.Integer(kToSkip, to_skip_);
    writer.Integer(kBuffered, slots_.size());
    for (size_t i = 0; i < slots_.size(); ++i) {
      const std::string key = absl::StrCat("slot", i);
      SaveStatus(writer, key, slots_[i].status);
      if (!slots_[i].status.ok()) continue;
      for (size_t leaf = 0; leaf < dataset()->leaf_count(); ++leaf) {
        writer.Tensor(absl::StrCat(key, ".", leaf), slots_[i].element[leaf]);
      }
    }
  }

  void RestoreBuffer(tf::data::IteratorContext* ctx,
                     tf::data::IteratorStateReader* raw_reader,
                     const CheckpointReader& reader) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Windowing& windowing = dataset()->windowing();
    const tf::data::DatasetBase* upstream = dataset()->upstream();
    while (!slots_.empty()) Pop(ctx);
    to_skip_ = reader.Integer(kToSkip, 0, windowing.shift);
    const int64_t buffered = reader.Integer(kBuffered, 0, windowing.Span());
    for (int64_t i = 0; i < buffered; ++i) {
      const std::string key = absl::StrCat("slot", i);
      Slot slot = {RestoreStatus(reader, key), {}};
      if (slot.status.ok()) slot.element.resize(dataset()->leaf_count());
      for (size_t leaf = 0; leaf < slot.element.size(); ++leaf) {
        const std::string leaf_key = absl::StrCat(key, ".", leaf);
        tf::Tensor& tensor = slot.element[leaf];
        // A leaf that is a dataset is stored as a graph, which `flr` runs.
        reader.Expect(
            raw_reader->ReadTensor(ctx->flr(), prefix(), leaf_key, &tensor)
                    .ok() &&
                tensor.dtype() == upstream->output_dtypes()[leaf],
            leaf_key);
      }
      Push(ctx, std::move(slot));
    }
  }

  // From the next window's first element on.
  std::deque<Slot> slots_ TF_GUARDED_BY(mutex_);
  // The elements that lie before the next window and are still to be read.
  int64_t to_skip_ TF_GUARDED_BY(mutex_) = 0;
};

std::unique_ptr<tf::data::IteratorBase> WindowDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<WindowIterator>(
      WindowIterator::Params{this, prefix + "::ExtWindow"});
}

REGISTER_KERNEL_BUILDER(Name("Ext>WindowDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<WindowDataset>);

}  // namespace
}  // namespace tfdata_ext
