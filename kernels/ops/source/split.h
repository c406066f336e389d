#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_SPLIT_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_SPLIT_H_

// How the tf.data service shares an epoch among its workers.

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "kernels/ops/base/guard.h"
#include "kernels/ops/source/epoch.h"

namespace tfdata_ext {

// Its epoch is a lower bound, since a dispatcher that restarts counts from 0
// again. A worker's own count is another (see SourceIterator::NextSplit).
struct Split {
  Epoch epoch;
  int64_t index;

  // The next of `count` splits, or nothing at the end of the epoch.
  static std::optional<Split> Next(tf::data::SplitProvider& provider,
                                   int64_t count) {
    tf::Tensor tensor;
    bool end_of_splits = false;
    ThrowIfError(provider.GetNext(&tensor, &end_of_splits));
    if (end_of_splits) return std::nullopt;
    Require(tensor.dtype() == tf::DT_INT64 && tensor.NumElements() == 4,
            "The split is from another kind of dataset.");
    const auto numbers = tensor.flat<int64_t>();
    Require(0 <= numbers(2) && numbers(2) < count, "Got split ", numbers(2),
            " of ", count, ".");
    return Split{{numbers(0), numbers(1), numbers(3)}, numbers(2)};
  }
};

// Hands out the splits 0 to `count` - 1 of one epoch after another, from
// `first` on.
class EpochSplitProvider : public tf::data::SplitProvider {
 public:
  EpochSplitProvider(Epoch first, int64_t count)
      : count_(count), epochs_(first.seed), epoch_(&epochs_) {
    epochs_.Seek(first.number, first.skipped);
  }

  absl::Status GetNext(tf::Tensor* split, bool* end_of_splits) override {
    std::lock_guard lock(mutex_);
    *end_of_splits = next_ >= count_;
    if (*end_of_splits) return absl::OkStatus();
    if (next_ == 0) epoch_.Adopt(epochs_.Take());
    const Epoch epoch = epoch_.Take();
    *split = tf::Tensor(tf::DT_INT64, {4});
    split->vec<int64_t>().setValues(
        {epoch.seed, epoch.number, next_++, epoch.skipped});
    return absl::OkStatus();
  }

  absl::Status Reset() override {
    std::lock_guard lock(mutex_);
    next_ = 0;
    return absl::OkStatus();
  }

  int64_t Cardinality() const override { return count_; }

  absl::Status Save(std::function<std::string(std::string)> full_name,
                    tf::data::IteratorStateWriter* writer) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      const std::string prefix = Prefix(full_name);
      CheckpointWriter checkpoint(writer, prefix, count_);
      epoch_.Save(checkpoint);
      checkpoint.Integer(kNextSplit, next_);
    });
  }

  absl::Status Restore(std::function<std::string(std::string)> full_name,
                       tf::data::IteratorStateReader* reader) override {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      const std::string prefix = Prefix(full_name);
      const CheckpointReader checkpoint(reader, prefix, count_);
      next_ = checkpoint.Integer(kNextSplit, 0, count_);
      epoch_.Restore(checkpoint);
    });
  }

 private:
  static constexpr char kNextSplit[] = "next_split";

  static std::string Prefix(
      const std::function<std::string(std::string)>& full_name) {
    std::string prefix;
    ThrowIfError(tf::data::ExtractIteratorPrefix(full_name("key"), &prefix));
    return prefix + "::Splits";
  }

  const int64_t count_;
  std::mutex mutex_;
  EpochCounter epochs_;
  IteratorEpoch epoch_ TF_GUARDED_BY(mutex_);
  int64_t next_ TF_GUARDED_BY(mutex_) = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_SPLIT_H_
