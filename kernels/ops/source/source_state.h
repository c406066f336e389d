#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>

#include "kernels/arrow/io/input_file.h"
#include "kernels/arrow/table/memory_table.h"
#include "kernels/core/base/pages.h"
#include "kernels/ops/base/kernel_dataset.h"
#include "kernels/ops/source/epoch.h"

namespace tfdata_ext {

// What a source shares with its iterators and with the copies that graph
// rewrites and fusion make of it. It travels as a scalar variant tensor. An
// exported graph holds the seed and the table. It starts at epoch 0, or where
// `seek` has said.
class SourceState {
 public:
  SourceState(int64_t seed, std::shared_ptr<const MemoryTable> table,
              bool is_share_of_job = false)
      : seed_(seed),
        table_(std::move(table)),
        is_share_of_job_(is_share_of_job),
        epochs_(seed) {}
  ~SourceState();

  static std::shared_ptr<SourceState> From(const tf::Tensor& tensor);

  EpochCounter& epochs() { return epochs_; }
  // A worker of the tf.data service counts the passes over each provider.
  EpochCounter& epochs_of(const tf::data::SplitProvider* provider);
  void Reseed(int64_t seed);
  // Where a copy in another process begins.
  Epoch start() const;
  // With another seed for each use of this source in the dispatcher's pipeline.
  Epoch TakeStartOfSplits();
  // Whether it has a shard, in a job of several processes.
  bool is_share_of_job() const { return is_share_of_job_; }

  // The ticket for AskForReleasedTwin, or 0 if the source is its own twin.
  int64_t offer() const { return offer_; }
  void set_offer(int64_t ticket) { offer_ = ticket; }

  // What the iterators of the dataset with this signature keep for each other.
  template <typename T>
  T& Remembered(int64_t signature) {
    std::lock_guard lock(mutex_);
    std::shared_ptr<void>& own = remembered_[{typeid(T), signature}];
    if (!own) own = std::make_shared<T>();
    return *static_cast<T*>(own.get());
  }

  KnownFiles& files() { return files_; }
  // From one epoch's pools to the next one's.
  SparePages& spare_pages() { return spare_pages_; }
  // Null for a source that reads files.
  const std::shared_ptr<const MemoryTable>& table() const { return table_; }
  int64_t ExportedBytes() const;

 private:
  std::atomic<int64_t> seed_;
  const std::shared_ptr<const MemoryTable> table_;
  const bool is_share_of_job_;
  std::atomic<int64_t> offer_ = 0;
  EpochCounter epochs_;
  std::mutex mutex_;
  std::map<const void*, EpochCounter> provider_epochs_ TF_GUARDED_BY(mutex_);
  int64_t providers_ TF_GUARDED_BY(mutex_) = 0;
  KnownFiles files_;
  SparePages spare_pages_;
  // After the pages, which it may hold.
  std::map<std::pair<std::type_index, int64_t>, std::shared_ptr<void>>
      remembered_ TF_GUARDED_BY(mutex_);
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_
