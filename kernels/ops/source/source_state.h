#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/arrow/io/input_file.h"
#include "kernels/arrow/table/memory_table.h"
#include "kernels/core/base/pages.h"
#include "kernels/ops/base/kernel_dataset.h"
#include "kernels/ops/source/epoch.h"

namespace tfdata_ext {

// What a source shares with its iterators and with the copies that graph
// rewrites and fusion make of it. It travels as a scalar variant tensor. An
// exported graph holds the seed and the table, and starts at epoch 0.
class SourceState {
 public:
  SourceState(int64_t seed, std::shared_ptr<const MemoryTable> table)
      : first_seed_(seed), table_(std::move(table)), epochs_(seed) {}

  static std::shared_ptr<SourceState> From(const tf::Tensor& tensor);

  EpochCounter& epochs() { return epochs_; }
  // A worker of the tf.data service counts the passes over each provider.
  EpochCounter& epochs_of(const tf::data::SplitProvider* provider);
  // Another for each use of this source in the dispatcher's pipeline.
  int64_t TakeSeedForSplits();

  KnownFiles& files() { return files_; }
  // From one epoch's pools to the next one's.
  SparePages& spare_pages() { return spare_pages_; }
  int64_t first_seed() const { return first_seed_; }
  // Null for a source that reads files.
  const std::shared_ptr<const MemoryTable>& table() const { return table_; }
  int64_t ExportedBytes() const;

 private:
  const int64_t first_seed_;
  const std::shared_ptr<const MemoryTable> table_;
  EpochCounter epochs_;
  std::mutex mutex_;
  std::map<const void*, EpochCounter> provider_epochs_ TF_GUARDED_BY(mutex_);
  int64_t providers_ TF_GUARDED_BY(mutex_) = 0;
  KnownFiles files_;
  SparePages spare_pages_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_
