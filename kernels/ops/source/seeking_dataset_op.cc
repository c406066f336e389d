// Ext>SeekingDataset: passes over the elements that `seek` has asked for, where
// a source cannot count its way there.

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kernels/ops/source/source_state.h"
#include "tensorflow/core/data/dataset_utils.h"

namespace tfdata_ext {
namespace {

constexpr char kToSkip[] = "to_skip";

class SeekingDataset : public KernelDataset {
 public:
  explicit SeekingDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx), state(SourceState::From(Input("state", 0))) {
    Require(output_dtypes() == upstream()->output_dtypes(),
            "output_types must be those of the input.");
    ThrowIfError(tf::data::VerifyShapesCompatible(output_shapes(),
                                                  upstream()->output_shapes()));
  }

  const std::shared_ptr<SourceState> state;

 protected:
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;

  int64_t CardinalityInternal(
      tf::data::CardinalityOptions options) const override {
    return upstream()->Cardinality(options);
  }
};

class SeekingIterator : public tf::data::DatasetIterator<SeekingDataset> {
 public:
  // The input keeps the prefix that it would have without this iterator, under
  // which stored checkpoints have its keys.
  SeekingIterator(const SeekingDataset* dataset, const std::string& prefix)
      : DatasetIterator({dataset, prefix + "::ExtSeeking"}),
        input_prefix_(prefix) {}

  bool SymbolicCheckpointCompatible() const override { return true; }

  absl::Status Initialize(tf::data::IteratorContext* ctx) override {
    return dataset()->upstream()->MakeIterator(ctx, this, input_prefix_,
                                               &input_);
  }

 private:
  std::shared_ptr<tf::data::model::Node> CreateNode(
      tf::data::IteratorContext*,
      tf::data::model::Node::Args args) const override {
    return tf::data::model::MakeKnownRatioNode(std::move(args), 1);
  }

  absl::Status GetNextInternal(tf::data::IteratorContext* ctx,
                               std::vector<tf::Tensor>* out,
                               bool* end_of_sequence) override {
    std::lock_guard lock(mutex_);
    if (!has_begun_) {
      EpochCounter& epochs = dataset()->state->epochs();
      if (!ctx->split_providers().empty() && epochs.next().skipped > 0) {
        return absl::FailedPreconditionError(
            "Workers of the tf.data service cannot count each other's lines. "
            "Seek text to the start of an epoch.");
      }
      has_begun_ = true;
      const int64_t skipped = epochs.TakeSkipped(ctx->id_registry());
      if (skipped > 0) to_skip_ = skipped;
    }
    // A count at or past an epoch's end runs on into the next.
    for (bool is_new_epoch = false; to_skip_;) {
      TF_RETURN_IF_ERROR(input_->GetNext(ctx, out, end_of_sequence));
      if (*end_of_sequence ? is_new_epoch : *to_skip_ == 0) {
        to_skip_.reset();
        return absl::OkStatus();
      }
      out->clear();
      is_new_epoch = *end_of_sequence;
      if (is_new_epoch) {
        TF_RETURN_IF_ERROR(Initialize(ctx));
      } else {
        --*to_skip_;
      }
    }
    return input_->GetNext(ctx, out, end_of_sequence);
  }

  absl::Status SaveInternal(tf::data::SerializationContext* ctx,
                            tf::data::IteratorStateWriter* writer) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      CheckpointWriter(writer, prefix(), 0)
          .Integer(kToSkip, has_begun_ ? to_skip_.value_or(kNone) : kNotBegun);
      return SaveInput(ctx, writer, input_);
    });
  }

  absl::Status RestoreInternal(tf::data::IteratorContext* ctx,
                               tf::data::IteratorStateReader* reader) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      // The first release had no such iterator.
      const int64_t saved = reader->Contains(prefix(), kToSkip)
                                ? CheckpointReader(reader, prefix(), 0)
                                      .Integer(kToSkip, kNotBegun)
                                : kNone;
      has_begun_ = saved != kNotBegun;
      to_skip_ = saved >= 0 ? std::optional(saved) : std::nullopt;
      return RestoreInput(ctx, reader, input_);
    });
  }

  static constexpr int64_t kNone = -1, kNotBegun = -2;

  const std::string input_prefix_;
  std::mutex mutex_;
  std::unique_ptr<tf::data::IteratorBase> input_;
  bool has_begun_ TF_GUARDED_BY(mutex_) = false;
  // Set until the element that was sought has been given.
  std::optional<int64_t> to_skip_ TF_GUARDED_BY(mutex_);
};

std::unique_ptr<tf::data::IteratorBase> SeekingDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<SeekingIterator>(this, prefix);
}

REGISTER_OP("Ext>SeekingDataset")
    .Input("input_dataset: variant")
    .Input("state: variant")
    .OUTPUTS_DATASET();
REGISTER_KERNEL_BUILDER(Name("Ext>SeekingDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<SeekingDataset>);

}  // namespace
}  // namespace tfdata_ext
