#include "kernels/ops/source/indexed_dataset.h"

#include <algorithm>
#include <optional>

#include "kernels/core/base/digest.h"
#include "kernels/ops/source/batch_maker.h"

namespace tfdata_ext {
namespace {

constexpr char kPositions[] = "positions";
constexpr char kBatches[] = "batches";
constexpr char kDamaged[] = "damaged_blocks";

// A split is a round trip to the dispatcher, so it should hold many items,
// while small data should still spread over the workers.
constexpr int64_t kMaxSplitItems = 16 << 10;
constexpr int64_t kMinSplits = 64;
constexpr int64_t kSampledItems = 64;

uint64_t Digest(uint64_t digest, const tf::Tensor& tensor) {
  if (tensor.dtype() != tf::DT_STRING) {
    return DigestBytes(digest, tensor.tensor_data());
  }
  const auto strings = tensor.flat<tf::tstring>();
  for (int64_t i = 0; i < strings.size(); ++i)
    digest = DigestBytes(digest, strings(i));
  return digest;
}

}  // namespace

class IndexedDataset::Iterator : public SourceIterator<IndexedDataset> {
 public:
  using SourceIterator::SourceIterator;

  absl::Status Initialize(tf::data::IteratorContext* ctx) override {
    TF_RETURN_IF_ERROR(SourceIterator::Initialize(ctx));
    std::lock_guard lock(mutex_);
    const int64_t items = dataset()->segments_.item_count();
    if (!has_splits() && items > 0) positions_ = {{0, items}};
    return absl::OkStatus();
  }

 protected:
  bool MakeNext(tf::data::IteratorContext* ctx,
                std::vector<tf::Tensor>* out) override {
    std::optional<BatchMaker::Element> element = Next(ctx);
    if (!element) {
      maker_.reset();
      return false;
    }
    if (element->fault) std::rethrow_exception(element->fault);
    *out = std::move(element->tensors);
    // What follows trusts the declared shapes, even those of a direct call.
    for (size_t i = 0; i < out->size(); ++i) {
      if (output_shapes()[i].IsCompatibleWith((*out)[i].shape())) continue;
      throw Error(Error::kInvalidArgument, "Output ", i, " has the shape ",
                  (*out)[i].shape().DebugString(), ", but output_shapes says ",
                  output_shapes()[i].DebugString(), ".");
    }
    return true;
  }

  absl::Status SkipInternal(tf::data::IteratorContext* ctx, int count,
                            bool* end_of_sequence, int* skipped) override {
    if (std::lock_guard lock(mutex_); !has_splits() && damaged_.empty()) {
      TakeEpoch();
      const int64_t items = positions_.empty() ? 0 : positions_[0].size();
      const int64_t left = std::min(dataset()->BatchesIn(items),
                                    dataset()->max_batches_ - batches_);
      *skipped = std::min<int64_t>(count, left);
      *end_of_sequence = count > left;
      batches_ += *skipped;
      if (maker_ && *skipped > 0) maker_->Skip();
      Advance(std::min(SaturatingMultiply(*skipped, dataset()->step()), items));
      return absl::OkStatus();
    }
    return DatasetIterator::SkipInternal(ctx, count, end_of_sequence, skipped);
  }

  absl::Status SaveInternal(tf::data::SerializationContext*,
                            tf::data::IteratorStateWriter* writer) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      CheckpointWriter checkpoint(writer, prefix(), dataset()->Fingerprint());
      SaveEpoch(checkpoint, writer);
      std::vector<int64_t> bounds;
      for (const Span& span : positions_)
        bounds.insert(bounds.end(), {span.begin, span.end});
      checkpoint.Integers(kPositions, bounds);
      checkpoint.Integer(kBatches, batches_);
      checkpoint.Integers(kDamaged, {damaged_.begin(), damaged_.end()});
    });
  }

  absl::Status RestoreInternal(tf::data::IteratorContext*,
                               tf::data::IteratorStateReader* reader) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      const CheckpointReader checkpoint(reader, prefix(),
                                        dataset()->Fingerprint());
      const auto bounds =
          checkpoint.Integers(kPositions, 0, dataset()->segments_.item_count());
      checkpoint.Expect(
          bounds.size() % 2 == 0 && (has_splits() || bounds.size() <= 2),
          kPositions);
      positions_.clear();
      for (size_t i = 0; i < bounds.size(); i += 2) {
        checkpoint.Expect(bounds[i] < bounds[i + 1], kPositions);
        positions_.push_back({bounds[i], bounds[i + 1]});
      }
      batches_ = checkpoint.Integer(kBatches, 0, dataset()->max_batches_);
      const auto damaged = checkpoint.Integers(kDamaged);
      damaged_ = {damaged.begin(), damaged.end()};
      RestoreEpoch(checkpoint, reader);
      maker_.reset();
      order_.reset();
    });
  }

 private:
  // Nothing at the end. If it throws, the iterator stays where it is: at
  // damage, so that the batch's other items are not lost.
  std::optional<BatchMaker::Element> Next(tf::data::IteratorContext* ctx) {
    const int threads = BeginElement(ctx);
    if (!has_splits()) TakeEpoch();
    if (batches_ == dataset()->max_batches_ ||
        (positions_.empty() && !TakeSplit()))
      return std::nullopt;
    if (!maker_) {
      maker_.emplace(
          [&](Workers* workers) { return dataset()->MakeSource(workers); },
          Order(),
          BatchMaker::Shape{dataset()->step(), dataset()->is_batched()},
          ctx->allocator({}));
    }
    std::optional<BatchMaker::Element> element =
        maker_->TakeAhead(positions_[0], threads, damaged_);
    int64_t passed = dataset()->step();
    if (!element && Collect(ctx, &passed)) element = maker_->Fill();
    Advance(passed);
    batches_ += element.has_value();
    return element;
  }

  // Adds the next batch's items, and says whether there are enough.
  bool Collect(tf::data::IteratorContext* ctx, int64_t* passed) {
    maker_->Clear();
    int64_t missing = dataset()->step();
    *passed = 0;
    for (size_t i = 0; missing > 0 && (i < positions_.size() || TakeSplit());
         ++i) {
      for (Span rest = positions_[i]; missing > 0 && rest.size() > 0;) {
        ThrowIfCancelled(ctx->cancellation_manager());
        const Span now = {rest.begin,
                          rest.begin + std::min(missing, rest.size())};
        missing -= maker_->Add(now, rest.end, &damaged_);
        *passed += now.size();
        rest.begin = now.end;
      }
    }
    return missing == 0 ||
           (missing < dataset()->step() && !dataset()->drop_remainder_);
  }

  void TakeEpoch() {
    if (epoch_.taken()) return;
    const int64_t skipped =
        std::min(epoch_.Take().skipped, dataset()->segments_.item_count());
    Advance(skipped);
    batches_ = std::min(skipped / dataset()->step(), dataset()->max_batches_);
  }

  void Advance(int64_t count) {
    while (count > 0) {
      const int64_t step = std::min(count, positions_[0].size());
      positions_[0].begin += step;
      count -= step;
      if (positions_[0].size() == 0) positions_.erase(positions_.begin());
    }
  }

  bool TakeSplit() {
    const auto split = has_splits() ? NextSplit() : std::nullopt;
    if (!split) return false;
    if (dataset()->is_decoded_) {
      positions_.push_back(Order().PositionsOf(split->index));
    } else {
      const int64_t size = dataset()->SplitSize(), begin = split->index * size;
      positions_.push_back(
          {begin,
           begin + std::min(size, dataset()->segments_.item_count() - begin)});
    }
    return true;
  }

  const EpochOrder& Order() {
    if (!order_) {
      // With splits each segment is its own pool, so only one worker decodes
      // it.
      order_.emplace(dataset()->segments_,
                     dataset()->shuffle_ ? std::optional(epoch_.Take().key())
                                         : std::nullopt,
                     has_splits() ? 0 : dataset()->pool_bytes_);
    }
    return *order_;
  }

  // What is left of the epoch, or of the splits taken so far.
  std::vector<Span> positions_ TF_GUARDED_BY(mutex_);
  int64_t batches_ TF_GUARDED_BY(mutex_) = 0;
  std::set<int64_t> damaged_ TF_GUARDED_BY(mutex_);

  // Made at the first element, because Keras makes iterators that it never
  // reads.
  std::optional<EpochOrder> order_ TF_GUARDED_BY(mutex_);
  std::optional<BatchMaker> maker_ TF_GUARDED_BY(mutex_);
};

IndexedDataset::IndexedDataset(tf::OpKernelContext* ctx)
    : SourceDataset(ctx),
      batch_size_(Integer("batch_size", 0)),
      drop_remainder_(Scalar<bool>("drop_remainder")),
      max_batches_(Integer("max_batches", 0)),
      shuffle_(Scalar<bool>("shuffle")),
      fingerprint_(Scalar<int64_t>("signature")) {}

int64_t IndexedDataset::BatchesIn(int64_t items) const {
  return drop_remainder_ ? items / step() : DivideRoundingUp(items, step());
}

int64_t IndexedDataset::CardinalityInternal(
    tf::data::CardinalityOptions) const {
  return std::min(BatchesIn(segments_.item_count()), max_batches_);
}

int64_t IndexedDataset::SplitSize() const {
  const int64_t items =
      std::min(segments_.item_count() / kMinSplits, kMaxSplitItems);
  return std::max<int64_t>(items / step(), 1) * step();
}

int64_t IndexedDataset::SplitCount() const {
  return is_decoded_ ? segments_.size()
                     : DivideRoundingUp(segments_.item_count(), SplitSize());
}

std::unique_ptr<tf::data::IteratorBase> IndexedDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<Iterator>(
      Iterator::Params{this, prefix + "::" + IteratorName()});
}

// Stored checkpoints hold this. A table may be too large to digest whole.
int64_t IndexedDataset::Fingerprint() const {
  std::call_once(fingerprint_once_, [&] {
    if (!is_in_memory_) return;
    Workers none;
    const auto source = MakeSource(&none);
    const auto reader = source->MakeReader();
    const int64_t items = segments_.item_count(),
                  samples = std::min(items, kSampledItems);
    std::set<int64_t> damaged;
    for (int64_t i = 0; i < samples; ++i) {
      const int64_t item =
          __int128{items - 1} * i / std::max<int64_t>(samples - 1, 1);
      // An item with a bad value is reported when its turn comes.
      Guarded([&] {
        reader->Clear();
        if (reader->Add({{item, item + 1}}, &damaged) == 0) return;
        for (const tf::Tensor& output :
             reader->Fill(tf::cpu_allocator(), false)) {
          for (const tf::Tensor& part : DenseParts(output))
            fingerprint_ = Digest(fingerprint_, part);
        }
      }).IgnoreError();
    }
  });
  return fingerprint_;
}

}  // namespace tfdata_ext
