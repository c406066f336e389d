#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_DATASET_H_

// What every source shares: its state, an iterator's epoch, and its splits.

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "kernels/core/base/stop_scope.h"
#include "kernels/ops/base/kernel_dataset.h"
#include "kernels/ops/source/source_state.h"
#include "kernels/ops/source/split.h"
#include "tensorflow/core/data/split_utils.h"

namespace tfdata_ext {

class SourceDataset : public KernelDataset {
 public:
  explicit SourceDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx), state_(SourceState::From(Input("state", 0))) {}

  SourceState& state() const { return *state_; }
  // Into how many shares the tf.data service may cut an epoch.
  virtual int64_t SplitCount() const = 0;

  absl::Status MakeSplitProviders(
      std::vector<std::unique_ptr<tf::data::SplitProvider>>* providers)
      const final {
    providers->push_back(std::make_unique<EpochSplitProvider>(
        state_->TakeStartOfSplits(), SplitCount()));
    return absl::OkStatus();
  }

 private:
  int64_t ExportedStateBytes() const override {
    return state_->ExportedBytes();
  }

  const std::shared_ptr<SourceState> state_;
};

template <typename Dataset>
class SourceIterator : public tf::data::DatasetIterator<Dataset> {
 public:
  using Params = typename tf::data::DatasetIterator<Dataset>::Params;
  using tf::data::DatasetIterator<Dataset>::dataset;

  explicit SourceIterator(const Params& params)
      : tf::data::DatasetIterator<Dataset>(params),
        epoch_(&dataset()->state().epochs()) {}

  bool SymbolicCheckpointCompatible() const final { return true; }

  absl::Status Initialize(tf::data::IteratorContext* ctx) override {
    // How Keras shares a dataset among processes, whatever its options say.
    if (dataset()->state().is_share_of_job() &&
        this->prefix().find("::Shard::Rebatch") != std::string::npos) {
      return absl::InvalidArgumentError(
          "The dataset has shard=, and would be sharded again, which loses "
          "rows. Pass auto_shard_dataset=False to Keras's distribution.");
    }
    epoch_.set_pipeline(ctx->id_registry());
    if (ctx->split_providers().empty()) return absl::OkStatus();
    TF_ASSIGN_OR_RETURN(splits_,
                        tf::data::GetSingleSplitProvider(ctx, dataset()));
    epoch_ = IteratorEpoch(&dataset()->state().epochs_of(splits_.get()));
    return absl::OkStatus();
  }

 protected:
  // Returns false at the end. It throws its faults, and has not moved if the
  // fault is a passing one.
  virtual bool MakeNext(tf::data::IteratorContext* ctx,
                        std::vector<tf::Tensor>* out)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;

  absl::Status GetNextInternal(tf::data::IteratorContext* ctx,
                               std::vector<tf::Tensor>* out,
                               bool* end_of_sequence) final {
    std::lock_guard lock(mutex_);
    *end_of_sequence = false;
    // Cancelling the iterator ends this thread's waits for a store.
    const StopScope stop([manager = ctx->cancellation_manager()] {
      return manager && manager->IsCancelled();
    });
    for (bool is_first = true;; is_first = false) {
      const absl::Status status = Guarded([&] {
        try {
          *end_of_sequence = !MakeNext(ctx, out);
        } catch (const Error& fault) {
          if (!fault.is_passing()) throw;
          throw Error(fault).Advise("The source has passed over no row.");
        }
      });
      if (!IsPassingFault(status) || StopScope::IsStopped()) return status;
      // Or a `prefetch` would spin.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      if (!IsUnderIgnoreErrors()) return status;
      if (is_first)
        std::cerr << "ignore_errors() is waiting: " << status.message() << '\n';
    }
  }

  std::shared_ptr<tf::data::model::Node> CreateNode(
      tf::data::IteratorContext*,
      tf::data::model::Node::Args args) const final {
    return tf::data::model::MakeSourceNode(std::move(args));
  }

  // To be called before each element. Gives how many threads may work beside
  // the caller's: with it, as many as tf.data's thread pool has, within the
  // autotuner's budget of cores.
  int BeginElement(tf::data::IteratorContext* ctx)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    epoch_.BeforeReading();
    // A MultiDeviceIterator is read in another context than it is made in.
    if (!epoch_.taken() && !splits_) epoch_.set_pipeline(ctx->id_registry());
    constexpr int kMaxThreads = 64;
    const int budget =
        ctx->options() ? ctx->options()->autotune_options().cpu_budget() : 0;
    const int most = budget > 0 ? std::min(budget, kMaxThreads) : kMaxThreads;
    return std::clamp(ctx->runner_threadpool_size(), 1, most) - 1;
  }

  // Whether the tf.data service hands out the work, instead of a whole epoch.
  bool has_splits() const { return splits_ != nullptr; }

  // Its epoch becomes this iterator's.
  std::optional<Split> NextSplit() {
    // Taken even if no split is left, so that a late worker counts each epoch.
    const int64_t counted = epoch_.Take().number;
    std::optional<Split> split = Split::Next(*splits_, dataset()->SplitCount());
    if (split) {
      split->epoch.number = std::max(split->epoch.number, counted);
      epoch_.Adopt(split->epoch);
    }
    return split;
  }

  void SaveEpoch(CheckpointWriter& checkpoint,
                 tf::data::IteratorStateWriter* writer)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    epoch_.Save(checkpoint);
    if (splits_) ThrowIfError(splits_->Save(FullNames(), writer));
  }

  void RestoreEpoch(const CheckpointReader& checkpoint,
                    tf::data::IteratorStateReader* reader,
                    bool has_released_order = false)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (splits_) ThrowIfError(splits_->Restore(FullNames(), reader));
    epoch_.Restore(checkpoint, has_released_order);
  }

  std::mutex mutex_;
  IteratorEpoch epoch_ TF_GUARDED_BY(mutex_);

 private:
  // Then a fault is waited out here. On its way there it would make a `batch`
  // drop its rows, or a `zip` slip, in silence. A prefix names each later step.
  bool IsUnderIgnoreErrors() const {
    return this->prefix().find("::IgnoreErrors::") != std::string::npos;
  }

  std::function<std::string(std::string)> FullNames() const {
    return [this](const std::string& key) { return this->full_name(key); };
  }

  std::shared_ptr<tf::data::SplitProvider> splits_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_DATASET_H_
