#include "kernels/ops/source/indexed_dataset.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "kernels/core/base/digest.h"
#include "kernels/core/order/batch_maker.h"
#include "kernels/ops/source/padded_batch.h"
#include "kernels/ops/source/released_twin.h"

namespace tfdata_ext {
namespace {

constexpr char kPositions[] = "positions";
constexpr char kBatches[] = "batches";
constexpr char kDamaged[] = "damaged_blocks";
// A checkpoint without it has the order of format 1.
constexpr char kLanes[] = "lanes";

// A split is a round trip to the dispatcher, so it should hold many items,
// while small data should still spread over the workers.
constexpr int64_t kMaxSplitItems = 16 << 10;
constexpr int64_t kMinSplits = 64;
constexpr int64_t kSampledItems = 64;
constexpr int64_t kMaxOwnedLanes = 1 << 16;

using Maker = BatchMaker<ItemSource, std::vector<tf::Tensor>>;

struct Twin {
  std::mutex mutex;
  std::optional<tf::Tensor> variant;
};

int64_t BytesOf(const std::vector<tf::Tensor>& element) {
  constexpr int64_t kBytesOfAnyTensor = 128;
  int64_t bytes = 0;
  for (const tf::Tensor& tensor : element) {
    for (const tf::Tensor& part : DenseParts(tensor))
      bytes += part.TotalBytes() + kBytesOfAnyTensor;
  }
  return bytes;
}

Maker::Element Filled(ItemReader& reader, tf::Allocator* allocator,
                      bool as_batch) {
  Maker::Element element;
  try {
    element.batch = reader.Fill(allocator, as_batch);
    element.bytes = BytesOf(element.batch);
  } catch (const Error& error) {
    if (error.is_passing()) throw;
    element.fault = std::current_exception();
  } catch (const StatusException&) {
    element.fault = std::current_exception();
  }
  return element;
}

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
    TF_RETURN_IF_ERROR(Guarded([&] { dataset()->CheckOrder(); }));
    std::lock_guard lock(mutex_);
    const int64_t items = dataset()->segments_.item_count();
    if (!has_splits() && items > 0) positions_ = {{0, items}};
    return absl::OkStatus();
  }

 protected:
  bool MakeNext(tf::data::IteratorContext* ctx,
                std::vector<tf::Tensor>* out) override {
    std::optional<Maker::Element> element = Next(ctx);
    if (!element) {
      maker_.reset();
      return false;
    }
    if (element->fault) std::rethrow_exception(element->fault);
    *out = std::move(element->batch);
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
      const bool is_released = HasReleasedOrder();
      CheckpointWriter checkpoint(writer, prefix(),
                                  dataset()->Fingerprint(is_released));
      if (!is_released) checkpoint.Integer(kLanes, dataset()->lanes_.count);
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
      const bool is_released = !reader->Contains(prefix(), kLanes);
      const CheckpointReader checkpoint(reader, prefix(),
                                        dataset()->Fingerprint(is_released));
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
      RestoreEpoch(checkpoint, reader, is_released);
      maker_.reset();
      order_.reset();
    });
  }

 private:
  // Nothing at the end. If it throws, the iterator stays where it is: at
  // damage, so that the batch's other items are not lost.
  std::optional<Maker::Element> Next(tf::data::IteratorContext* ctx) {
    const int threads = BeginElement(ctx);
    if (!has_splits()) TakeEpoch();
    const bool owes_batches = dataset()->pads() && !has_splits();
    if (batches_ == dataset()->max_batches_ ||
        (positions_.empty() && !TakeSplit() && !owes_batches))
      return std::nullopt;
    tf::Allocator* const allocator = ctx->allocator({});
    if (!maker_) {
      maker_.emplace(
          [&](Workers* workers) {
            auto source = Source().MakeSource(workers);
            source->BeginEpoch(epoch_.Take().key());
            return source;
          },
          Order(), dataset()->step(),
          [allocator, as_batch = dataset()->is_batched()](ItemReader& reader) {
            return Filled(reader, allocator, as_batch);
          });
    }
    std::optional<Maker::Element> element = maker_->TakeAhead(
        positions_.empty() ? Span{0, 0} : positions_[0], threads, damaged_);
    int64_t passed = dataset()->step();
    if (!element) {
      const int64_t count = Collect(ctx);
      if (count == dataset()->step() || owes_batches ||
          (count > 0 && !dataset()->drop_remainder_))
        element = Fill();
      if (element && dataset()->pads()) Pad(allocator, &element->batch);
      passed = maker_->examined();
      maker_->Clear();
    }
    Advance(passed);
    batches_ += element.has_value();
    return element;
  }

  // Adds the next batch's items, and says how many there are.
  int64_t Collect(tf::data::IteratorContext* ctx) {
    int64_t missing = dataset()->step() - maker_->Resume(&damaged_);
    int64_t examined = maker_->examined();
    for (size_t i = 0; missing > 0 && (i < positions_.size() || TakeSplit());
         ++i) {
      Span rest = positions_[i];
      rest.begin += std::min(examined, rest.size());
      examined -= rest.begin - positions_[i].begin;
      while (missing > 0 && rest.size() > 0) {
        ThrowIfCancelled(ctx->cancellation_manager());
        const Span now = {rest.begin,
                          rest.begin + std::min(missing, rest.size())};
        missing -= maker_->Add(now, rest.end, &damaged_);
        rest.begin = now.end;
      }
    }
    return dataset()->step() - missing;
  }

  // A file that has changed is the cause of whatever came of it.
  Maker::Element Fill() {
    Maker::Element element;
    std::exception_ptr passing;
    try {
      element = maker_->Fill();
    } catch (...) {
      passing = std::current_exception();
    }
    try {
      maker_->Confirm(&damaged_);
    } catch (const Error& error) {
      if (error.is_passing()) maker_.reset();
      throw;
    }
    if (passing) std::rethrow_exception(passing);
    return element;
  }

  void Pad(tf::Allocator* allocator, std::vector<tf::Tensor>* batch) const {
    for (size_t i = 0; i < batch->size(); ++i) {
      (*batch)[i] = PaddedBatch((*batch)[i], dataset()->step(),
                                dataset()->row_shapes_.at(i), allocator);
    }
  }

  void TakeEpoch() {
    if (epoch_.taken()) return;
    const size_t zip = prefix().find("::Zip[");
    std::optional<ZipInput> zipped;
    if (zip != std::string::npos && dataset()->shuffle_ && !HasReleasedOrder())
      zipped = {prefix().substr(0, zip), dataset()->segments_.item_count()};
    const int64_t skipped = epoch_.Take(zipped).skipped;
    Advance(std::min(skipped, dataset()->segments_.item_count()));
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
    while (const auto split = has_splits() ? NextSplit() : std::nullopt) {
      Span positions = PositionsOfSplit(split->index);
      positions.begin = std::max(positions.begin, split->epoch.skipped);
      if (positions.size() <= 0) continue;
      positions_.push_back(positions);
      return true;
    }
    return false;
  }

  Span PositionsOfSplit(int64_t index) {
    const Segments& segments = dataset()->segments_;
    if (dataset()->splits_by_segment()) {
      return dataset()->shuffle_
                 ? Order().PositionsOfWindow(index)
                 : Span{segments.bounds[index], segments.bounds[index + 1]};
    }
    const int64_t size = dataset()->split_size_, begin = index * size;
    return {begin, begin + std::min(size, segments.item_count() - begin)};
  }

  bool HasReleasedOrder() const {
    return dataset()->lanes_.is_released() || epoch_.Peek().has_released_order;
  }

  const IndexedDataset& Source() const {
    return HasReleasedOrder() ? dataset()->ReleasedTwin() : *dataset();
  }

  const EpochOrder& Order() {
    if (order_) return *order_;
    const Epoch epoch = epoch_.Take();
    const IndexedDataset& source = Source();
    // In format 1 a split is a segment, which is then its own pool.
    const bool has_no_pools = HasReleasedOrder() && has_splits();
    return order_.emplace(
        source.segments_, HasReleasedOrder() ? Lanes() : source.lanes_,
        has_no_pools ? 0 : source.pool_bytes_,
        source.shuffle_ ? std::optional(epoch.key()) : std::nullopt);
  }

  // What is left of the epoch, or of the splits taken so far.
  std::vector<Span> positions_ TF_GUARDED_BY(mutex_);
  int64_t batches_ TF_GUARDED_BY(mutex_) = 0;
  std::set<int64_t> damaged_ TF_GUARDED_BY(mutex_);

  // Made at the first element, because Keras makes iterators that it never
  // reads.
  std::optional<EpochOrder> order_ TF_GUARDED_BY(mutex_);
  std::optional<Maker> maker_ TF_GUARDED_BY(mutex_);
};

IndexedDataset::IndexedDataset(tf::OpKernelContext* ctx)
    : SourceDataset(ctx),
      batch_size_(Integer("batch_size", 0)),
      drop_remainder_(Scalar<bool>("drop_remainder")),
      max_batches_(Integer("max_batches", 0)),
      shuffle_(Scalar<bool>("shuffle")),
      signature_(Scalar<int64_t>("signature")),
      fingerprint_(signature_) {
  if (!tf::HasNodeAttr(ctx->op_kernel().def(), "lanes")) return;
  lanes_ = {Attr<int64_t>("lanes"), Attr<int64_t>("first_lane"),
            Attr<int64_t>("owned_lanes"), Attr<int64_t>("total_items")};
  keeps_rows_ = Attr<bool>("keeps_rows");
  row_shapes_ = Attr<std::vector<tf::PartialTensorShape>>("row_shapes");
  Require(lanes_.owned <= kMaxOwnedLanes &&
              lanes_.first <= std::max<int64_t>(lanes_.count, 1) - lanes_.owned,
          "owned_lanes and first_lane must lie within lanes.");
  Require(!pads() || (is_batched() && !drop_remainder_ &&
                      row_shapes_.size() == output_dtypes().size()),
          "row_shapes is for batches that are kept, with one for each output.");
}

void IndexedDataset::CheckOrder() const {
  Require(lanes_.is_released() ||
              lanes_.Bound(lanes_.owned) == segments_.item_count(),
          "The lanes must hold the ", segments_.item_count(), " items.");
}

int64_t IndexedDataset::BatchesIn(int64_t items) const {
  if (pads()) return max_batches_;
  return drop_remainder_ ? items / step() : DivideRoundingUp(items, step());
}

int64_t IndexedDataset::CardinalityInternal(
    tf::data::CardinalityOptions) const {
  return std::min(BatchesIn(segments_.item_count()), max_batches_);
}

bool IndexedDataset::splits_by_segment() const {
  return is_decoded_ && (!shuffle_ || lanes_.is_released());
}

int64_t IndexedDataset::FindSplitSize() const {
  int64_t items = std::min(segments_.item_count() / kMinSplits, kMaxSplitItems);
  if (is_decoded_ && !keeps_rows_) {
    // A worker decodes a window of each lane for any split, so it takes all of
    // those rows.
    const Runs runs(segments_, lanes_, pool_bytes_);
    const double bytes =
        std::accumulate(runs.bytes.begin(), runs.bytes.end(), 1.0);
    const double window_bytes = std::accumulate(runs.window_bytes.begin(),
                                                runs.window_bytes.end(), 0.0);
    items = segments_.item_count() * std::min(window_bytes / bytes, 0.5);
  }
  return std::max<int64_t>(items / step(), 1) * step();
}

int64_t IndexedDataset::SplitCount() const {
  std::call_once(split_once_, [&] { split_size_ = FindSplitSize(); });
  return splits_by_segment()
             ? segments_.size()
             : DivideRoundingUp(segments_.item_count(), split_size_);
}

const IndexedDataset& IndexedDataset::ReleasedTwin() const {
  if (!state().offer() || lanes_.is_released()) return *this;
  Twin& twin = state().Remembered<Twin>(signature_);
  std::lock_guard lock(twin.mutex);
  if (!twin.variant) {
    twin.variant = AskForReleasedTwin(
        state().offer(), {batch_size_, drop_remainder_, max_batches_});
  }
  DatasetBase* made = nullptr;
  ThrowIfError(tf::data::GetDatasetFromVariantTensor(*twin.variant, &made));
  const auto* const own = dynamic_cast<const IndexedDataset*>(made);
  // Otherwise the checkpoint is of other data, and is refused as such.
  return own && own->segments_.item_count() == segments_.item_count() &&
                 own->output_dtypes() == output_dtypes()
             ? *own
             : *this;
}

std::unique_ptr<tf::data::IteratorBase> IndexedDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<Iterator>(
      Iterator::Params{this, prefix + "::" + IteratorName()});
}

// Stored checkpoints hold this. A table may be too large to digest whole.
int64_t IndexedDataset::Fingerprint(bool has_released_order) const {
  if (has_released_order && &ReleasedTwin() != this)
    return ReleasedTwin().Fingerprint(true);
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
  return shuffle_ && !has_released_order ? DeriveKey(fingerprint_, lanes_.count)
                                         : fingerprint_;
}

}  // namespace tfdata_ext
