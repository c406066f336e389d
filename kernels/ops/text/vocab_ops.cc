// The ops behind Vocab.

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/core/text/vocabulary.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kTokensPerPoll = 1 << 16;

// One element: the tokens in the input's strings, most frequent first.
class RankTokensDataset : public KernelDataset {
 public:
  explicit RankTokensDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx),
        min_count_(Integer("min_count", 0)),
        max_size_(Integer("max_size", 0)) {
    Require(output_dtypes() == tf::DataTypeVector{tf::DT_STRING} &&
                output_shapes()[0].IsIdenticalTo(tf::PartialTensorShape({-1})),
            "The output must be one vector of strings.");
  }

  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;

  tf::Tensor Rank(tf::data::IteratorContext* ctx,
                  tf::data::IteratorBase& input) const {
    TokenCounter counter;
    for (bool end = false; !end;) {
      ThrowIfCancelled(ctx->cancellation_manager());
      std::vector<tf::Tensor> element;
      ThrowIfError(input.GetNext(ctx, &element, &end));
      for (const tf::Tensor& tensor : element) {
        if (tensor.dtype() != tf::DT_STRING) continue;
        const auto tokens = tensor.flat<tf::tstring>();
        for (int64_t i = 0; i < tokens.size(); ++i) {
          if (i % kTokensPerPoll == 0)
            ThrowIfCancelled(ctx->cancellation_manager());
          counter.Count(tokens(i));
        }
      }
    }
    const auto ranked = counter.Ranked(min_count_, max_size_);
    tf::Tensor tensor = Allocate(ctx->allocator({}), tf::DT_STRING,
                                 {static_cast<int64_t>(ranked.size())});
    tf::tstring* out = tensor.flat<tf::tstring>().data();
    for (const auto& [token, count] : ranked) *out++ = token;
    return tensor;
  }

 private:
  const int64_t min_count_;
  const int64_t max_size_;
};

class RankTokensIterator : public tf::data::DatasetIterator<RankTokensDataset> {
 public:
  using DatasetIterator::DatasetIterator;

  absl::Status Initialize(tf::data::IteratorContext* ctx) override {
    return dataset()->upstream()->MakeIterator(ctx, this, prefix(), &input_);
  }

 protected:
  absl::Status GetNextInternal(tf::data::IteratorContext* ctx,
                               std::vector<tf::Tensor>* out,
                               bool* end_of_sequence) override {
    std::lock_guard lock(mutex_);
    *end_of_sequence = input_ == nullptr;
    const auto input = std::move(input_);
    return Guarded([&] {
      if (input) out->push_back(dataset()->Rank(ctx, *input));
    });
  }

  absl::Status SaveInternal(tf::data::SerializationContext*,
                            tf::data::IteratorStateWriter*) override {
    return absl::UnimplementedError("A count of tokens has no checkpoint.");
  }

  absl::Status RestoreInternal(tf::data::IteratorContext*,
                               tf::data::IteratorStateReader*) override {
    return absl::UnimplementedError("A count of tokens has no checkpoint.");
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<tf::data::IteratorBase> input_ TF_GUARDED_BY(mutex_);
};

std::unique_ptr<tf::data::IteratorBase> RankTokensDataset::MakeIteratorInternal(
    const std::string& prefix) const {
  return std::make_unique<RankTokensIterator>(
      RankTokensIterator::Params{this, prefix + "::RankTokens"});
}

// A look-up with no table resource, which a SavedModel would have to track.
class EncodeTokensOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(
        ctx, Guarded([&] {
          const auto vocabulary = VocabularyOf(ctx->input(1));
          const auto tokens = ctx->input(0).flat<tf::tstring>();
          tf::Tensor* output = nullptr;
          ThrowIfError(ctx->allocate_output(0, ctx->input(0).shape(), &output));
          auto ids = output->flat<int64_t>();
          for (int64_t i = 0; i < tokens.size(); ++i) {
            ids(i) = vocabulary->Find(tokens(i));
          }
        }));
  }

 private:
  // Eager calls share one kernel, whatever their vocabulary.
  static constexpr size_t kMaxCached = 64;

  std::shared_ptr<const Vocabulary> VocabularyOf(const tf::Tensor& tensor) {
    std::lock_guard lock(mutex_);
    for (const auto& [known, vocabulary] : cache_) {
      // Holding the tensor keeps its address from being used for other tokens.
      if (known.data() == tensor.data() && known.IsSameSize(tensor)) {
        return vocabulary;
      }
    }
    const auto vocabulary = std::make_shared<const Vocabulary>(Vocabulary::Of(
        tensor.flat<tf::tstring>().data(), tensor.NumElements()));
    if (cache_.size() == kMaxCached) cache_.pop_back();
    cache_.emplace_front(tensor, vocabulary);
    return vocabulary;
  }

  std::mutex mutex_;
  std::deque<std::pair<tf::Tensor, std::shared_ptr<const Vocabulary>>> cache_
      TF_GUARDED_BY(mutex_);
};

REGISTER_OP("Ext>RankTokensDataset")
    .Input("input_dataset: variant")
    .Input("min_count: int64")
    .Input("max_size: int64")
    .OUTPUTS_DATASET();
REGISTER_KERNEL_BUILDER(Name("Ext>RankTokensDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<RankTokensDataset>);

REGISTER_OP("Ext>EncodeTokens")
    .Input("tokens: string")
    .Input("vocabulary: string")
    .Output("ids: int64")
    .SetShapeFn(tf::shape_inference::UnchangedShape);
REGISTER_KERNEL_BUILDER(Name("Ext>EncodeTokens").Device(tf::DEVICE_CPU),
                        EncodeTokensOp);

}  // namespace
}  // namespace tfdata_ext
