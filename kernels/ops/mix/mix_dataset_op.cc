// The elements of endless inputs in fixed shares, singly or in batches.

#include <algorithm>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/order/mixture.h"
#include "kernels/ops/mix/rows.h"
#include "kernels/ops/source/source_state.h"
#include "tensorflow/core/data/split_utils.h"

namespace tfdata_ext {
namespace {

REGISTER_OP("Ext>MixDataset")
    .Input("input_datasets: N * variant")
    .Input("state: variant")  // Holds the elements that `seek` passes over.
    .Attr("N: int >= 1")
    // These four have an entry for each input.
    .Attr("weights: list(int)")
    .Attr("labels: list(string)")
    .Attr("gives_batches: list(bool)")
    // Whether this op must read and drop what `seek` passes over.
    .Attr("starts_at_zero: list(bool)")
    // 0 hands elements on as they are. Otherwise each output has a RowForm.
    .Attr("batch_size: int >= 0")
    .Attr("row_types: list(type) >= 0")
    .Attr("row_shapes: list(shape) >= 0")
    .Attr("ragged_ranks: list(int) >= 0")
    .Attr("pad_multiples: list(int) >= 0")
    .Attr("pads: list(string) >= 0")
    .OUTPUTS_DATASET();

// How many of the first `elements` each input gives.
REGISTER_OP("Ext>MixCounts")
    .Input("weights: int64")
    .Input("elements: int64")
    .Output("counts: int64")
    .SetShapeFn(tf::shape_inference::UnchangedShape);

constexpr char kPosition[] = "position";
constexpr char kToDrop[] = "to_drop";
constexpr char kHeld[] = "held";
constexpr char kUsed[] = "used";
// It leaves room to go on counting.
constexpr int64_t kMaxPosition = kInt64Max / 2;

class MixDataset : public KernelDataset {
 public:
  explicit MixDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx),
        state(SourceState::From(Input("state", 0))),
        mixture(Attr<std::vector<int64_t>>("weights")),
        labels(ForEachInput<std::string>("labels")),
        gives_batches(ForEachInput<bool>("gives_batches")),
        starts_at_zero(ForEachInput<bool>("starts_at_zero")),
        batch_size(Attr<int64_t>("batch_size")),
        forms(ReadForms()),
        fingerprint(batch_size) {
    Require(batch_size <= std::numeric_limits<int32_t>::max(),
            "batch_size must be less than 2**31, got ", batch_size, ".");
    ThrowIfError(InputDatasets(&inputs));
    const auto weights = ForEachInput<int64_t>("weights");
    for (size_t i = 0; i < inputs.size(); ++i) {
      const tf::DataTypeVector& dtypes = inputs[i]->output_dtypes();
      Require(batch_size > 0 ? dtypes.size() == forms.size()
                             : dtypes == output_dtypes() && !gives_batches[i],
              labels[i], " does not fit output_types.");
      // Stored checkpoints hold the result: add the same in every release.
      fingerprint = DeriveKey(fingerprint, weights[i]);
    }
  }

  absl::Status MakeSplitProviders(
      std::vector<std::unique_ptr<tf::data::SplitProvider>>* providers)
      const override {
    TF_ASSIGN_OR_RETURN(*providers, tf::data::GetSplitProviders(this));
    return absl::OkStatus();
  }

  const std::shared_ptr<SourceState> state;
  const Mixture mixture;
  const std::vector<std::string> labels;
  const std::vector<bool> gives_batches;
  const std::vector<bool> starts_at_zero;
  const int64_t batch_size;
  const std::vector<RowForm> forms;
  int64_t fingerprint;
  std::vector<const DatasetBase*> inputs;

 protected:
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;

  int64_t CardinalityInternal(tf::data::CardinalityOptions) const override {
    return tf::data::kInfiniteCardinality;
  }

 private:
  template <typename T>
  std::vector<T> List(const std::string& name, size_t size) const {
    auto values = Attr<std::vector<T>>(name);
    Require(values.size() == size, name, " must have ", size, " entries.");
    return values;
  }

  template <typename T>
  std::vector<T> ForEachInput(const std::string& name) const {
    return List<T>(name, InputList("input_datasets").size());
  }

  std::vector<RowForm> ReadForms() const {
    const size_t count = batch_size > 0 ? output_dtypes().size() : 0;
    const auto dtypes = List<tf::DataType>("row_types", count);
    const auto shapes = List<tf::PartialTensorShape>("row_shapes", count);
    const auto ranks = List<int>("ragged_ranks", count);
    const auto multiples = List<int64_t>("pad_multiples", count);
    const auto pads = List<std::string>("pads", count);
    std::vector<RowForm> read;
    for (size_t i = 0; i < count; ++i) {
      Require(!shapes[i].unknown_rank(), "row_shapes must have known ranks.");
      const auto sizes = shapes[i].dim_sizes();
      const RowForm& form =
          read.emplace_back(RowForm{dtypes[i],
                                    {sizes.begin(), sizes.end()},
                                    ranks[i],
                                    multiples[i],
                                    pads[i]});
      form.Validate();
      const tf::PartialTensorShape shape =
          form.is_ragged()
              ? tf::PartialTensorShape()
              : tf::PartialTensorShape({batch_size}).Concatenate(shapes[i]);
      Require(output_dtypes()[i] ==
                      (form.is_ragged() ? tf::DT_VARIANT : form.dtype) &&
                  output_shapes()[i].IsCompatibleWith(shape),
              "Output ", i, " is not declared as a batch of its rows.");
    }
    return read;
  }
};

class MixIterator : public tf::data::DatasetIterator<MixDataset> {
 public:
  explicit MixIterator(const Params& params)
      : DatasetIterator(params), inputs_(dataset()->inputs.size()) {}

  bool SymbolicCheckpointCompatible() const override { return true; }

  absl::Status Initialize(tf::data::IteratorContext* ctx) override {
    std::lock_guard lock(mutex_);
    TF_ASSIGN_OR_RETURN(auto contexts,
                        tf::data::CreateInputIteratorContexts(ctx, dataset()));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      TF_RETURN_IF_ERROR(dataset()->inputs[i]->MakeIterator(
          &contexts[i], this, absl::StrCat(prefix(), "[", i, "]"),
          &inputs_[i].iterator));
      ctx->MergeCheckpoint(contexts[i].checkpoint());
    }
    return absl::OkStatus();
  }

 private:
  struct Input {
    void Hold(Rows rows) {
      available += rows.count();
      held.push_back(std::move(rows));
    }

    void Use(int64_t count) {
      available -= count;
      for (used += count; !held.empty() && used >= held.front().count();
           held.pop_front()) {
        used -= held.front().count();
      }
    }

    std::unique_ptr<tf::data::IteratorBase> iterator;
    std::deque<Rows> held;
    // Rows of the first that is held.
    int64_t used = 0;
    int64_t available = 0;
    int64_t to_drop = 0;
  };

  std::shared_ptr<tf::data::model::Node> CreateNode(
      tf::data::IteratorContext*,
      tf::data::model::Node::Args args) const override {
    return tf::data::model::MakeUnknownRatioNode(std::move(args));
  }

  absl::Status GetNextInternal(tf::data::IteratorContext* ctx,
                               std::vector<tf::Tensor>* element,
                               bool* end_of_sequence) override {
    std::lock_guard lock(mutex_);
    *end_of_sequence = false;
    const absl::Status status = Guarded([&] { return Next(ctx, element); });
    if (input_moves_) ctx->MergeCheckpoint(&*input_moves_);
    if (status.ok()) input_moves_.reset();
    return status;
  }

  // An input's error leaves the position, and all that is held, as they are.
  absl::Status Next(tf::data::IteratorContext* ctx,
                    std::vector<tf::Tensor>* element)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // Not before, because Keras makes iterators that it never reads.
    if (!position_) {
      position_ = Sought(dataset()->state->epochs().TakeSkipped());
      const std::vector<int64_t> counts = ToDrop(*position_);
      for (size_t i = 0; i < inputs_.size(); ++i)
        inputs_[i].to_drop = counts[i];
    }
    const int64_t size = std::max<int64_t>(dataset()->batch_size, 1);
    std::vector<int64_t> wanted =
        dataset()->mixture.CountsAt(*position_ + size);
    const std::vector<int64_t> given = dataset()->mixture.CountsAt(*position_);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      wanted[i] -= given[i];
      // Each input takes its place now, before another reader can.
      while (inputs_[i].available <
             std::max<int64_t>(wanted[i], !has_read_all_))
        Read(ctx, i);
    }
    has_read_all_ = true;

    const absl::Status status = Guarded([&] {
      *element = dataset()->batch_size > 0 ? Batch(ctx) : Single(wanted);
    });
    if (IsPassingFault(status)) return status;
    for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].Use(wanted[i]);
    *position_ += size;
    return status;
  }

  static int64_t Sought(int64_t skipped) {
    return std::min(skipped, kMaxPosition);
  }

  std::vector<int64_t> ToDrop(int64_t position) const {
    std::vector<int64_t> counts = dataset()->mixture.CountsAt(position);
    for (size_t i = 0; i < counts.size(); ++i)
      counts[i] *= dataset()->starts_at_zero[i];
    return counts;
  }

  void Read(tf::data::IteratorContext* ctx, int index)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ThrowIfCancelled(ctx->cancellation_manager());
    Input& input = inputs_[index];
    std::vector<tf::Tensor> element;
    bool end = false;
    if (!ctx->symbolic_checkpoint() && ctx->split_providers().empty()) {
      ThrowIfError(input.iterator->GetNext(ctx, &element, &end));
    } else {
      auto contexts = tf::data::CreateInputIteratorContexts(ctx, dataset());
      ThrowIfError(contexts.status());
      tf::data::IteratorContext& own = (*contexts)[index];
      const absl::Status status = input.iterator->GetNext(&own, &element, &end);
      if (!input_moves_) input_moves_.emplace(ctx->id_registry());
      input_moves_->Merge(own.checkpoint());
      ThrowIfError(status);
    }
    if (end) {
      throw Error(Error::kInvalidArgument,
                  "is empty, so it cannot give its share")
          .About(dataset()->labels[index])
          .Advise("Leave it out of mix.");
    }
    input.Hold(AsRows(std::move(element), index));
    const int64_t dropped = std::min(input.to_drop, input.available);
    input.Use(dropped);
    input.to_drop -= dropped;
  }

  Rows AsRows(std::vector<tf::Tensor> element, int input) const {
    return Rows(std::move(element), dataset()->forms,
                dataset()->gives_batches[input]);
  }

  std::vector<tf::Tensor> Single(const std::vector<int64_t>& wanted) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const size_t input =
        std::find(wanted.begin(), wanted.end(), 1) - wanted.begin();
    return inputs_[input].held.front().element();
  }

  std::vector<tf::Tensor> Batch(tf::data::IteratorContext* ctx) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<const Rows*> sources;
    std::vector<Pick> next;
    for (const Input& input : inputs_) {
      next.push_back({static_cast<int32_t>(sources.size()),
                      static_cast<int32_t>(input.used)});
      for (const Rows& rows : input.held) sources.push_back(&rows);
    }
    std::vector<Pick> picks;
    picks.reserve(dataset()->batch_size);
    for (const int input :
         dataset()->mixture.InputsAt(*position_, dataset()->batch_size)) {
      Pick& pick = next[input];
      while (pick.row == sources[pick.source]->count())
        pick = {pick.source + 1, 0};
      picks.push_back(pick);
      ++pick.row;
    }
    return GatherRows(sources, picks, dataset()->forms, ctx->allocator({}));
  }

  static std::string Key(int input, int held, int tensor) {
    return absl::StrCat(kHeld, input, ".", held, ".", tensor);
  }

  absl::Status SaveInternal(
      tf::data::SerializationContext* ctx,
      tf::data::IteratorStateWriter* raw_writer) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      CheckpointWriter writer(raw_writer, prefix(), dataset()->fingerprint);
      const int64_t position =
          position_ ? *position_
                    : Sought(dataset()->state->epochs().next().skipped);
      writer.Integer(kPosition, position);
      const std::vector<int64_t> unread = ToDrop(position);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const Input& input = inputs_[i];
        writer.Integer(absl::StrCat(kToDrop, i),
                       position_ ? input.to_drop : unread[i]);
        writer.Integer(absl::StrCat(kUsed, i), input.used);
        writer.Integer(absl::StrCat(kHeld, i), input.held.size());
        for (size_t held = 0; held < input.held.size(); ++held) {
          const std::vector<tf::Tensor>& element = input.held[held].element();
          for (size_t tensor = 0; tensor < element.size(); ++tensor)
            writer.Tensor(Key(i, held, tensor), element[tensor]);
        }
        ThrowIfError(SaveInput(ctx, raw_writer, input.iterator));
      }
    });
  }

  absl::Status RestoreInternal(
      tf::data::IteratorContext* ctx,
      tf::data::IteratorStateReader* raw_reader) override {
    std::lock_guard lock(mutex_);
    TF_ASSIGN_OR_RETURN(auto contexts,
                        tf::data::CreateInputIteratorContexts(ctx, dataset()));
    return Guarded([&] {
      const CheckpointReader reader(raw_reader, prefix(),
                                    dataset()->fingerprint);
      position_ = reader.Integer(kPosition, 0, kInt64Max - kMaxPosition / 2);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        RestoreHeld(reader, i);
        ThrowIfError(
            RestoreInput(&contexts[i], raw_reader, inputs_[i].iterator));
        ctx->MergeCheckpoint(contexts[i].checkpoint());
      }
      input_moves_.reset();
      // The checkpoint overrules a `seek`, as it does for a source.
      dataset()->state->epochs().TakeSkipped();
    });
  }

  void RestoreHeld(const CheckpointReader& reader, int index)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Input& input = inputs_[index];
    input = {std::move(input.iterator)};
    const int64_t count = reader.Integer(absl::StrCat(kHeld, index));
    for (int64_t held = 0; held < count; ++held) {
      std::vector<tf::Tensor> element;
      for (tf::DataType dtype : dataset()->inputs[index]->output_dtypes())
        element.push_back(
            reader.Tensor(Key(index, held, element.size()), dtype));
      const absl::Status status =
          Guarded([&] { input.Hold(AsRows(std::move(element), index)); });
      reader.Expect(!absl::IsInvalidArgument(status), Key(index, held, 0));
      ThrowIfError(status);
    }
    input.Use(reader.Integer(absl::StrCat(kUsed, index), 0, input.available));
    input.to_drop = reader.Integer(absl::StrCat(kToDrop, index));
  }

  std::mutex mutex_;
  std::vector<Input> inputs_ TF_GUARDED_BY(mutex_);
  // In elements of the inputs. Unset until the first read.
  std::optional<int64_t> position_ TF_GUARDED_BY(mutex_);
  bool has_read_all_ TF_GUARDED_BY(mutex_) = false;
  // Kept until an element is given, as BufferingIterator explains.
  std::optional<tf::data::MemoryCheckpoint> input_moves_ TF_GUARDED_BY(mutex_);
};

std::unique_ptr<tf::data::IteratorBase> MixDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<MixIterator>(
      MixIterator::Params{this, prefix + "::ExtMix"});
}

class MixCountsOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] {
                     int64_t elements;
                     ThrowIfError(tf::data::ParseScalarArgument(ctx, "elements",
                                                                &elements));
                     Require(elements >= 0, "elements must be at least 0, got ",
                             elements, ".");
                     const Mixture mixture(ToVector<int64_t>(ctx->input(0)));
                     ctx->set_output(0, ToTensor(mixture.CountsAt(elements)));
                   }));
  }
};

REGISTER_KERNEL_BUILDER(Name("Ext>MixDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<MixDataset>);
REGISTER_KERNEL_BUILDER(Name("Ext>MixCounts").Device(tf::DEVICE_CPU),
                        MixCountsOp);

}  // namespace
}  // namespace tfdata_ext
