#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_EPOCH_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_EPOCH_H_

// Which epoch each iterator of a source reads.

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "kernels/core/base/random.h"
#include "kernels/ops/base/checkpoint.h"

namespace tfdata_ext {

struct Epoch {
  // It leaves room to go on counting.
  static constexpr int64_t kMaxNumber = kInt64Max / 2;

  // Fixes the epoch's order.
  uint64_t key() const { return DeriveKey(seed, number); }

  Epoch following() const { return {seed, number + 1, 0, has_released_order}; }

  int64_t seed = 0;
  int64_t number = 0;
  // How much of it `seek` has asked to pass over.
  int64_t skipped = 0;
  // Whether it goes on from a checkpoint of format 1, which had another order.
  bool has_released_order = false;
};

// Stands for an outermost iterator, and so for all that it is made of.
using Pipeline = std::weak_ptr<const void>;

// The place of a `zip` in a pipeline, and the length of a shuffled input.
// Inputs that also have one seed must be in one epoch, to stay paired.
using ZipInput = std::pair<std::string, int64_t>;

// A pipeline's first epoch of a source is the next that no other has begun.
// Its later ones follow on, whatever other pipelines read meanwhile.
class EpochCounter {
 public:
  explicit EpochCounter(int64_t seed) : next_{seed} {}

  Epoch Take(const Pipeline& pipeline = {},
             const std::optional<ZipInput>& zipped = {});
  Epoch next(const Pipeline& pipeline = {}) const;
  // These two are for the pipelines that have not begun.
  void Seek(int64_t number, int64_t skipped);
  void Reseed(int64_t seed);
  // The place of the last Seek, until a pipeline begins there.
  std::optional<Epoch> sought() const;
  // For a reader that passes over elements outside the source's iterator.
  int64_t TakeSkipped(const Pipeline& pipeline = {});

  // A pipeline may use a source twice. Of the iterators that one checkpoint
  // restores, the furthest says which epoch is next.
  void Restore(const void* iterator, const std::string& prefix, Epoch next,
               const Pipeline& pipeline);
  // For one that another checkpoint has replaced before it was read.
  void Withdraw(const void* iterator);
  void EndRestore();

 private:
  struct Restored {
    const void* iterator;
    Epoch next;
    Pipeline pipeline;
  };
  struct Begun {
    Epoch next;
    // It moves `next_` only if nothing else has set that since.
    int64_t settings;
  };

  void FollowFurthest() TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Begin(const Pipeline& pipeline, Epoch next)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable std::mutex mutex_;
  Epoch next_ TF_GUARDED_BY(mutex_);
  bool is_sought_ TF_GUARDED_BY(mutex_) = false;
  int64_t settings_ TF_GUARDED_BY(mutex_) = 0;
  std::map<Pipeline, Begun, std::owner_less<>> begun_ TF_GUARDED_BY(mutex_);
  std::map<std::string, Restored> restored_
      TF_GUARDED_BY(mutex_);  // By prefix.
};

// An iterator's epoch. It is taken at the first element, because Keras makes
// iterators that it never reads.
class IteratorEpoch {
 public:
  explicit IteratorEpoch(EpochCounter* counter) : counter_(counter) {}
  ~IteratorEpoch();

  bool taken() const { return epoch_.has_value(); }
  const Epoch& Take(const std::optional<ZipInput>& zipped = {});
  // What Take would give.
  Epoch Peek() const { return epoch_ ? *epoch_ : counter_->next(pipeline_); }
  void set_pipeline(Pipeline pipeline) { pipeline_ = std::move(pipeline); }
  // For a worker of the tf.data service, which learns its epoch from a split.
  void Adopt(Epoch epoch);
  // To be called before each element.
  void BeforeReading();

  void Save(CheckpointWriter& writer) const;
  // Later iterators follow on from the restored epoch.
  void Restore(const CheckpointReader& reader, bool has_released_order = false);

 private:
  EpochCounter* counter_;
  Pipeline pipeline_;
  std::optional<Epoch> epoch_;
  bool is_just_restored_ = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_EPOCH_H_
