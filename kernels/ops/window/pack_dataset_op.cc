// Sequences packed into rows of one length, singly or in batches.

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/window/packer.h"
#include "kernels/ops/source/source_state.h"
#include "kernels/ops/window/buffering_iterator.h"
#include "kernels/ops/window/copy_rows.h"
#include "kernels/ops/window/sequences.h"

namespace tfdata_ext {
namespace {

// An element is the positions, the segment ids, and then each leaf's values.
REGISTER_OP("Ext>PackDataset")
    .Input("input_dataset: variant")
    .Input("state: variant")  // Holds the rows that `seek` passes over.
    .Input("pad_values: pad_types")
    .Attr("pad_types: list(type) >= 1")
    .Attr("length: int >= 1")
    .Attr("split: bool = true")
    .Attr("open_rows: int >= 1 = 32")
    .Attr("batch_size: int >= 0 = 0")  // 0 gives single rows.
    .Attr("drop_short_batch: bool = false")
    .OUTPUTS_DATASET();

enum Output { kPositions, kSegmentIds, kFirstValues };

constexpr char kToSkip[] = "to_skip";
constexpr char kHasInput[] = "has_input";
constexpr char kInput[] = "input";
constexpr char kSequence[] = "sequence";
constexpr char kOffset[] = "offset";
constexpr char kReady[] = "ready";
constexpr char kSegmentCounts[] = "segment_counts";
constexpr char kSplits[] = "splits";
constexpr char kTokens[] = "tokens";

class PackDataset : public KernelDataset {
 public:
  explicit PackDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx),
        state(SourceState::From(Input("state", 0))),
        pad_values(InputList("pad_values")),
        token_dtypes(Attr<tf::DataTypeVector>("pad_types")),
        packing{Attr<int64_t>("length"), Attr<bool>("split"),
                Attr<int64_t>("open_rows")},
        batch_size(Attr<int64_t>("batch_size")),
        drop_short_batch(Attr<bool>("drop_short_batch")) {
    Require(packing.length <= std::numeric_limits<int32_t>::max(),
            "length must be less than 2**31, got ", packing.length, ".");
    Require(pad_values.size() == upstream()->output_dtypes().size(),
            "pad_values has ", pad_values.size(),
            " entries, but the input has ", upstream()->output_dtypes().size(),
            " tensors in an element.");
    for (const tf::Tensor& pad : pad_values) {
      Require(pad.dims() == 0, "A pad value must be a scalar, got the shape ",
              pad.shape().DebugString(), ".");
    }
    CheckOutputs();
    // Stored checkpoints hold the result: add the same in every release.
    for (int64_t number :
         {packing.length, packing.split ? 0 : packing.open_rows, batch_size,
          int64_t{drop_short_batch}}) {
      fingerprint_ = DeriveKey(fingerprint_, number);
    }
    for (const tf::Tensor& pad : pad_values) {
      fingerprint_ = DeriveKey(fingerprint_, pad.dtype());
      for (unsigned char byte : BytesOfScalar(pad)) {
        fingerprint_ = DeriveKey(fingerprint_, byte);
      }
    }
  }

  int64_t fingerprint() const { return fingerprint_; }
  int64_t rows_per_element() const { return std::max<int64_t>(batch_size, 1); }

  std::vector<int64_t> ElementShape(int64_t rows) const {
    if (batch_size == 0) return {packing.length};
    return {rows, packing.length};
  }

  const std::shared_ptr<SourceState> state;
  const std::vector<tf::Tensor> pad_values;
  const tf::DataTypeVector token_dtypes;
  const Packing packing;
  const int64_t batch_size;
  const bool drop_short_batch;

 protected:
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;

  int64_t CardinalityInternal(
      tf::data::CardinalityOptions options) const override {
    const int64_t elements = upstream()->Cardinality(options);
    return elements > 0 ? tf::data::kUnknownCardinality : elements;
  }

 private:
  void CheckOutputs() const {
    tf::DataTypeVector dtypes(kFirstValues, tf::DT_INT32);
    dtypes.insert(dtypes.end(), token_dtypes.begin(), token_dtypes.end());
    Require(output_dtypes() == dtypes, "output_types must be ",
            tf::DataTypeVectorString(dtypes), ".");
    const tf::PartialTensorShape shape(ElementShape(-1));
    for (const tf::PartialTensorShape& declared : output_shapes()) {
      Require(declared.IsCompatibleWith(shape), "An output is declared ",
              declared.DebugString(), ", but is ", shape.DebugString(), ".");
    }
  }

  uint64_t fingerprint_ = 0;
};

class PackIterator : public BufferingIterator<PackDataset> {
 public:
  explicit PackIterator(const Params& params)
      : BufferingIterator(params), packer_(dataset()->packing) {}

 private:
  // A token of an input element, which it keeps alive.
  struct Place {
    std::shared_ptr<const Sequences> sequences;
    int64_t sequence = 0;
    int64_t offset = 0;
  };
  using Row = Packer<Place>::Row;

  std::shared_ptr<tf::data::model::Node> CreateNode(
      tf::data::IteratorContext*,
      tf::data::model::Node::Args args) const override {
    return tf::data::model::MakeUnknownRatioNode(std::move(args));
  }

  // An error leaves the ready and the open rows as they are.
  absl::Status Next(tf::data::IteratorContext* ctx,
                    std::vector<tf::Tensor>* element) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // Not before, because Keras makes iterators that it never reads.
    if (!to_skip_) to_skip_ = dataset()->state->epochs().TakeSkipped();
    const int64_t wanted = dataset()->rows_per_element();
    while (ready() < wanted && !input_ended()) {
      next_.sequences ? PackSegment() : ReadSequences(ctx);
      if (*to_skip_ > 0) {
        const int64_t skipped = std::min(*to_skip_, ready());
        packer_.Pop(skipped);
        *to_skip_ -= skipped;
      }
    }
    const int64_t rows = std::min(ready(), wanted);
    if (rows == 0 || (rows < wanted && dataset()->drop_short_batch)) {
      return absl::OkStatus();
    }
    const absl::Status status = Guarded([&] { Fill(ctx, rows, element); });
    if (!IsPassingFault(status)) packer_.Pop(rows);
    return status;
  }

  int64_t ready() const TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return packer_.ready().size();
  }

  void ReadSequences(tf::data::IteratorContext* ctx)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<tf::Tensor> input;
    ThrowIfError(ReadInput(ctx, &input));
    if (input_ended()) return packer_.Finish();
    auto sequences =
        std::make_shared<Sequences>(std::move(input), dataset()->token_dtypes);
    if (sequences->count() > 0) next_ = {std::move(sequences)};
  }

  void PackSegment() TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    int64_t length = 0;
    try {
      length = CheckedLength(*next_.sequences, next_.sequence);
    } catch (const Error&) {
      EndSequence();
      throw;
    }
    if (next_.offset < length) {
      next_.offset += packer_.Add(next_, length - next_.offset);
    }
    if (next_.offset >= length) EndSequence();
  }

  int64_t CheckedLength(const Sequences& sequences, int64_t index) const {
    const Packing& packing = dataset()->packing;
    const int64_t length = sequences.Length(index);
    if (packing.split || length <= packing.length) return length;
    throw Error(Error::kInvalidArgument, "A sequence of ", length,
                " tokens does not fit in a row of ", packing.length)
        .Advise("Cut it first, or pass split=True or a greater length.");
  }

  void EndSequence() TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    next_.offset = 0;
    if (++next_.sequence == next_.sequences->count()) next_ = {};
  }

  void Fill(tf::data::IteratorContext* ctx, int64_t rows,
            std::vector<tf::Tensor>* element) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t length = dataset()->packing.length;
    const std::vector<int64_t> shape = dataset()->ElementShape(rows);
    // From the back, so that values over the limit are refused first.
    element->resize(dataset()->output_dtypes().size());
    for (size_t i = element->size(); i-- > 0;) {
      (*element)[i] =
          Allocate(ctx->allocator({}), dataset()->output_dtypes()[i], shape);
    }
    int32_t* segment_ids = (*element)[kSegmentIds].flat<int32_t>().data();
    int32_t* positions = (*element)[kPositions].flat<int32_t>().data();
    for (int64_t i = 0; i < rows; ++i) {
      const Row& row = packer_.ready()[i];
      const int64_t at = i * length;
      row.Number(length, segment_ids + at, positions + at);
      for (size_t leaf = 0; leaf < dataset()->pad_values.size(); ++leaf) {
        tf::Tensor& values = (*element)[kFirstValues + leaf];
        CopyTokens(row, leaf, values, at);
        CopyRows(dataset()->pad_values[leaf], 0, /*step=*/0,
                 length - row.tokens, /*width=*/1, values, at + row.tokens);
      }
    }
  }

  static void CopyTokens(const Row& row, size_t leaf, tf::Tensor& target,
                         int64_t at) {
    for (const auto& [place, length] : row.segments) {
      const Tokens tokens = place.sequences->At(leaf, place.sequence);
      CopyRows(*tokens.values, tokens.start + place.offset, /*step=*/1, length,
               /*width=*/1, target, at);
      at += length;
    }
  }

  void SaveBuffer(CheckpointWriter& writer) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    writer.Integer(kToSkip, to_skip_
                                ? *to_skip_
                                : dataset()->state->epochs().next().skipped);
    SaveRows(writer);
    writer.Integer(kHasInput, next_.sequences != nullptr);
    if (!next_.sequences) return;
    writer.Integer(kSequence, next_.sequence);
    writer.Integer(kOffset, next_.offset);
    const std::vector<tf::Tensor>& input = next_.sequences->element();
    for (size_t leaf = 0; leaf < input.size(); ++leaf) {
      writer.Tensor(absl::StrCat(kInput, leaf), input[leaf]);
    }
  }

  // As one ragged batch with a sequence for each segment, so that a checkpoint
  // does not hold every element that they came from.
  void SaveRows(CheckpointWriter& writer) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const std::vector<const Row*> rows = packer_.Rows();
    std::vector<int64_t> segment_counts, splits = {0};
    for (const Row* row : rows) {
      segment_counts.push_back(row->segments.size());
      for (const auto& segment : row->segments) {
        splits.push_back(splits.back() + segment.length);
      }
    }
    writer.Integer(kReady, ready());
    writer.Integers(kSegmentCounts, segment_counts);
    writer.Integers(kSplits, splits);
    for (size_t leaf = 0; leaf < dataset()->token_dtypes.size(); ++leaf) {
      tf::Tensor tokens = Allocate(
          tf::cpu_allocator(), dataset()->token_dtypes[leaf], {splits.back()});
      int64_t at = 0;
      for (const Row* row : rows) {
        CopyTokens(*row, leaf, tokens, at);
        at += row->tokens;
      }
      writer.Tensor(absl::StrCat(kTokens, leaf), tokens);
    }
  }

  void RestoreBuffer(tf::data::IteratorContext*, tf::data::IteratorStateReader*,
                     const CheckpointReader& reader) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Place next;
    if (reader.Integer(kHasInput, 0, 1)) {
      std::vector<tf::Tensor> input;
      for (tf::DataType dtype : dataset()->upstream()->output_dtypes()) {
        input.push_back(
            reader.Tensor(absl::StrCat(kInput, input.size()), dtype));
      }
      next.sequences = RestoredSequences(reader, kInput, std::move(input));
      next.sequence = reader.Integer(kSequence, 0, next.sequences->count() - 1);
      next.offset = reader.Integer(kOffset);
    }
    Packer<Place> packer(dataset()->packing);
    reader.Expect(packer.Restore(RestoredRows(reader), reader.Integer(kReady)),
                  kReady);
    to_skip_ = reader.Integer(kToSkip);
    next_ = std::move(next);
    packer_ = std::move(packer);
    // The checkpoint overrules a `seek`, as it does for a source.
    dataset()->state->epochs().TakeSkipped();
  }

  std::vector<Row> RestoredRows(const CheckpointReader& reader) const {
    const tf::Tensor splits = reader.Tensor(kSplits, tf::DT_INT64);
    std::vector<tf::Tensor> batch;
    for (tf::DataType dtype : dataset()->token_dtypes) {
      batch.push_back(MakeRagged(
          reader.Tensor(absl::StrCat(kTokens, batch.size()), dtype), {splits}));
    }
    const auto segments = RestoredSequences(reader, kTokens, std::move(batch));
    std::vector<Row> rows;
    int64_t next = 0;
    for (int64_t count : reader.Integers(kSegmentCounts, 1)) {
      reader.Expect(count <= segments->count() - next, kSegmentCounts);
      for (Row& row = rows.emplace_back(); count > 0; --count, ++next) {
        const int64_t length = segments->Length(next);
        row.Append({{segments, next}, length});
      }
    }
    reader.Expect(next == segments->count(), kSegmentCounts);
    return rows;
  }

  std::shared_ptr<const Sequences> RestoredSequences(
      const CheckpointReader& reader, const std::string& key,
      std::vector<tf::Tensor> element) const {
    std::shared_ptr<const Sequences> sequences;
    const absl::Status status = Guarded([&] {
      sequences = std::make_shared<Sequences>(std::move(element),
                                              dataset()->token_dtypes);
    });
    reader.Expect(!absl::IsInvalidArgument(status), key);
    ThrowIfError(status);
    return sequences;
  }

  Packer<Place> packer_ TF_GUARDED_BY(mutex_);
  // The first token that is not packed yet, if its element has been read.
  Place next_ TF_GUARDED_BY(mutex_);
  // The rows that are still to be passed over. Unset until the first read.
  std::optional<int64_t> to_skip_ TF_GUARDED_BY(mutex_);
};

std::unique_ptr<tf::data::IteratorBase> PackDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<PackIterator>(
      PackIterator::Params{this, prefix + "::ExtPack"});
}

REGISTER_KERNEL_BUILDER(Name("Ext>PackDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<PackDataset>);

}  // namespace
}  // namespace tfdata_ext
