// Ext>TokenizedTextDataset: lines of text files as tokens or ids.

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/arrow/text/byte_stream.h"
#include "kernels/core/text/text_epoch.h"
#include "kernels/ops/source/source_dataset.h"

namespace tfdata_ext {
namespace {

constexpr char kSnapshotNumbers[] = "snapshot_numbers";
constexpr char kSnapshotRecords[] = "snapshot_records";
constexpr char kSteps[] = "steps";
// Checkpoints of release 0.1 lack it, and did read them in turn.
constexpr char kPartsInTurn[] = "parts_in_turn";

class TextDataset : public SourceDataset {
 public:
  explicit TextDataset(tf::OpKernelContext* ctx)
      : SourceDataset(ctx),
        fingerprint_(Attr<int64_t>("fingerprint")),
        batched_(Attr<bool>("batched")),
        pad_to_multiple_(Attr<int64_t>("pad_to_multiple")) {
    ReadSides();
    plan_.part_per_file = Attr<bool>("part_per_file");
    plan_.shard_count = Attr<int64_t>("shard_count");
    plan_.shard_index = Attr<int64_t>("shard_index");
    plan_.first_shards = Attr<std::vector<int64_t>>("first_shards");
    plan_.newline = NewlineNamed(Attr<std::string>("newline"));
    plan_.delimiter = Attr<std::string>("delimiter");
    plan_.max_length = Attr<int64_t>("max_length");
    plan_.truncate = Attr<bool>("truncate");
    plan_.skip_blank = Attr<bool>("skip_blank");
    plan_.add_bos = Attr<bool>("add_bos");
    plan_.add_eos = Attr<bool>("add_eos");
    plan_.shuffle_buffer_size = Attr<int64_t>("shuffle_buffer_size");
    plan_.bucket_boundaries = Attr<std::vector<int64_t>>("bucket_boundaries");
    plan_.batch_sizes = Attr<std::vector<int64_t>>("batch_sizes");
    plan_.drop_remainder = Attr<bool>("drop_remainder");
    plan_.Check();
    Require(batched_ || plan_.batch_sizes == std::vector<int64_t>{1},
            "batch_sizes must be [1] unless batched.");
    CheckOutputs();
  }

  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;

  const TextPlan& plan() const { return plan_; }
  int64_t fingerprint() const { return fingerprint_; }
  int64_t SplitCount() const override {
    return plan_.shard_count == 1 ? plan_.parts() : 1;
  }

  tf::Tensor MakeTensor(tf::Allocator* allocator, const TextBatch& batch,
                        size_t side) const {
    return plan_.sides[side].vocabulary
               ? MakeTensorOf<int64_t>(allocator, batch, side)
               : MakeTensorOf<tf::tstring>(allocator, batch, side);
  }

  // As the last restored checkpoint had it, so that its later epochs follow on.
  mutable std::atomic<bool> parts_in_turn = false;

 private:
  bool is_ragged() const { return batched_ && pad_to_multiple_ == 0; }

  void ReadSides() {
    const auto encoding = Attr<std::string>("encoding");
    CheckTextFormat({"", "", encoding});
    for (size_t i = 0; i < InputList("paths").size(); ++i) {
      const auto paths = InputList("paths")[i].flat<tf::tstring>();
      const auto compressions =
          InputList("compressions")[i].flat<tf::tstring>();
      const auto tokens = InputList("vocabularies")[i].flat<tf::tstring>();
      Require(paths.size() == compressions.size(), "There are ", paths.size(),
              " paths, but ", compressions.size(), " compressions.");
      TextSide& side = plan_.sides.emplace_back();
      for (int64_t file = 0; file < paths.size(); ++file) {
        CheckTextFormat({"", compressions(file), "UTF-8"});
        side.files.push_back({paths(file), compressions(file), encoding});
      }
      if (tokens.size() > 0)
        side.vocabulary = Vocabulary::Of(tokens.data(), tokens.size());
    }
  }

  void CheckOutputs() const {
    Require(output_dtypes().size() == plan_.sides.size(), "There are ",
            plan_.sides.size(), " sides, but ", output_dtypes().size(),
            " output_types.");
    const std::vector<int64_t>& sizes = plan_.batch_sizes;
    const bool has_one_size =
        plan_.drop_remainder &&
        std::count(sizes.begin(), sizes.end(), sizes[0]) == sizes.size();
    for (size_t i = 0; i < plan_.sides.size(); ++i) {
      const tf::DataType dtype = is_ragged()                 ? tf::DT_VARIANT
                                 : plan_.sides[i].vocabulary ? tf::DT_INT64
                                                             : tf::DT_STRING;
      Require(output_dtypes()[i] == dtype, "output_types[", i, "] must be ",
              tf::DataTypeString(dtype), ".");
      const tf::PartialTensorShape& shape = output_shapes()[i];
      const int rank = is_ragged() ? 0 : 1 + batched_;
      Require(shape.unknown_rank() ||
                  (shape.dims() == rank &&
                   (rank < 1 || shape.dim_size(rank - 1) < 0) &&
                   (rank < 2 || shape.dim_size(0) < 0 ||
                    (has_one_size && shape.dim_size(0) == sizes[0]))),
              "output_shapes[", i, "] cannot be ", shape.DebugString(), ".");
    }
  }

  template <typename T>
  tf::Tensor MakeTensorOf(tf::Allocator* allocator, const TextBatch& batch,
                          size_t side) const {
    constexpr tf::DataType dtype = tf::DataTypeToEnum<T>::value;
    int64_t total = 0, width = 0;
    ForEachLine(plan_, batch.records, side, [&](const Tokens& tokens) {
      const int64_t length = tokens.size() + plan_.add_bos + plan_.add_eos;
      total += length;
      width = std::max(width, length);
    });

    if (is_ragged()) {
      tf::Tensor values = Allocate(allocator, dtype, {total});
      tf::Tensor splits = Allocate(allocator, tf::DT_INT64, {batch.lines + 1});
      T* const first = values.flat<T>().data();
      int64_t* split = splits.flat<int64_t>().data();
      *split = 0;
      ForEachLine(plan_, batch.records, side, [&](const Tokens& tokens) {
        split[1] = WriteLine(plan_, tokens, first + split[0]) - first;
        ++split;
      });
      return MakeRagged(std::move(values), {std::move(splits)});
    }

    if (pad_to_multiple_ > 1) {
      width = SaturatingMultiply(DivideRoundingUp(width, pad_to_multiple_),
                                 pad_to_multiple_);
    }
    tf::Tensor tensor = batched_
                            ? Allocate(allocator, dtype, {batch.lines, width})
                            : Allocate(allocator, dtype, {width});
    T* row = tensor.flat<T>().data();
    // Strings are made empty.
    if constexpr (dtype == tf::DT_INT64) {
      std::fill_n(row, tensor.NumElements(), kPadId);
    }
    ForEachLine(plan_, batch.records, side, [&](const Tokens& tokens) {
      WriteLine(plan_, tokens, row);
      row += width;
    });
    return tensor;
  }

  const int64_t fingerprint_;
  const bool batched_;
  const int64_t pad_to_multiple_;  // 0 for no padding.
  TextPlan plan_;
};

class TextIterator : public SourceIterator<TextDataset>, private TextHost {
 public:
  explicit TextIterator(const Params& params)
      : SourceIterator(params),
        parts_in_turn_(dataset()->parts_in_turn),
        text_(NewText()),
        snapshot_numbers_(tf::DT_INT64, {0}),
        snapshot_records_(tf::DT_UINT32, {0}) {}

 protected:
  bool MakeNext(tf::data::IteratorContext* ctx,
                std::vector<tf::Tensor>* out) override {
    cancellation_ = ctx->cancellation_manager();
    text_->set_threads(BeginElement(ctx));
    return text_->Next([&](const TextBatch& batch) {
      std::vector<tf::Tensor> tensors;
      for (size_t side = 0; side < dataset()->plan().sides.size(); ++side)
        tensors.push_back(
            dataset()->MakeTensor(ctx->allocator({}), batch, side));
      *out = std::move(tensors);
    });
  }

  absl::Status SaveInternal(tf::data::SerializationContext*,
                            tf::data::IteratorStateWriter* writer) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      // Splits are handed out once, so steps that took them cannot be repeated.
      if (has_splits() || text_->IsSnapshotDue()) {
        const TextSnapshot snapshot = text_->TakeSnapshot();
        snapshot_numbers_ = ToTensor(snapshot.numbers);
        snapshot_records_ = ToTensor(snapshot.records);
      }
      CheckpointWriter checkpoint(writer, prefix(), dataset()->fingerprint());
      SaveEpoch(checkpoint, writer);
      checkpoint.Tensor(kSnapshotNumbers, snapshot_numbers_);
      checkpoint.Tensor(kSnapshotRecords, snapshot_records_);
      checkpoint.Integer(kSteps, text_->steps());
      checkpoint.Integer(kPartsInTurn, parts_in_turn_);
    });
  }

  absl::Status RestoreInternal(tf::data::IteratorContext* ctx,
                               tf::data::IteratorStateReader* reader) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      const CheckpointReader checkpoint(reader, prefix(),
                                        dataset()->fingerprint());
      snapshot_numbers_ = checkpoint.Tensor(kSnapshotNumbers, tf::DT_INT64);
      snapshot_records_ = checkpoint.Tensor(kSnapshotRecords, tf::DT_UINT32);
      const int64_t steps = checkpoint.Integer(kSteps);
      const bool in_turn = !checkpoint.Has(kPartsInTurn) ||
                           checkpoint.Integer(kPartsInTurn, 0, 1);
      RestoreEpoch(checkpoint, reader);
      cancellation_ = ctx->cancellation_manager();
      text_ = NewText();
      dataset()->parts_in_turn = parts_in_turn_ = in_turn;
      text_->Restore({ToVector<int64_t>(snapshot_numbers_),
                      ToVector<uint32_t>(snapshot_records_)},
                     steps);
    });
  }

 private:
  std::unique_ptr<TextEpoch> NewText() {
    TextHost& host = *this;
    return std::make_unique<TextEpoch>(dataset()->plan(), host);
  }

  std::unique_ptr<ByteSource> Open(const TextFile& file) override {
    // The first check asks the store, and so decides which version is opened.
    if (IsRemote(file.path))
      dataset()->state().files().CheckUnchanged(file.path);
    std::unique_ptr<ByteSource> source = OpenText(file);
    // After opening, from when the source itself notices a change.
    dataset()->state().files().CheckUnchanged(file.path);
    return source;
  }

  TextShare NextShare() override {
    const int64_t parts = dataset()->plan().parts();
    if (!has_splits()) return {epoch_.Take().key(), 0, parts, /*is_last=*/true};
    const auto split = NextSplit();
    const uint64_t key = epoch_.Take().key();
    if (!split) return {key, 0, 0, /*is_last=*/true};
    const int64_t size = parts / dataset()->SplitCount();
    return {key, split->index * size, (split->index + 1) * size};
  }

  void Poll() override { ThrowIfCancelled(cancellation_); }
  bool reads_parts_in_turn() const override { return parts_in_turn_; }

  // Changed only while no thread reads.
  bool parts_in_turn_;
  // Of the call in progress.
  tf::CancellationManager* cancellation_ TF_GUARDED_BY(mutex_) = nullptr;
  std::unique_ptr<TextEpoch> text_ TF_GUARDED_BY(mutex_);
  tf::Tensor snapshot_numbers_ TF_GUARDED_BY(mutex_);
  tf::Tensor snapshot_records_ TF_GUARDED_BY(mutex_);
};

std::unique_ptr<tf::data::IteratorBase> TextDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<TextIterator>(
      TextIterator::Params{this, prefix + "::TokenizedText"});
}

// The attrs are TextPlan's members. A vocabulary lists its tokens by id, and is
// empty for a side that stays text.
REGISTER_OP("Ext>TokenizedTextDataset")
    .Input("state: variant")
    .Input("paths: sides * string")
    .Input("compressions: sides * string")
    .Input("vocabularies: sides * string")
    .Attr("sides: int >= 1")
    .Attr("encoding: string = 'UTF-8'")
    .Attr("part_per_file: bool = true")
    .Attr("shard_count: int = 1")
    .Attr("shard_index: int = 0")
    .Attr("delimiter: string = ''")
    .Attr("max_length: int = 9223372036854775807")
    .Attr("truncate: bool = false")
    .Attr("skip_blank: bool = false")
    .Attr("add_bos: bool = false")
    .Attr("add_eos: bool = false")
    .Attr("shuffle_buffer_size: int = 0")
    .Attr("bucket_boundaries: list(int) = []")
    .Attr("batch_sizes: list(int) = [1]")
    .Attr("drop_remainder: bool = false")
    .Attr("batched: bool = false")
    .Attr("pad_to_multiple: int >= 0 = 0")
    .Attr("fingerprint: int = 0")
    .SetDoNotOptimize()
    .OUTPUTS_DATASET()
    .Attr("newline: string = ''")
    .Attr("first_shards: list(int) = []");
REGISTER_KERNEL_BUILDER(Name("Ext>TokenizedTextDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<TextDataset>);

}  // namespace
}  // namespace tfdata_ext
