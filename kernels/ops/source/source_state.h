#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "kernels/arrow/io/input_file.h"
#include "kernels/arrow/table/memory_table.h"
#include "kernels/core/base/random.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {

struct Epoch {
  int64_t seed = 0;
  int64_t number = 0;

  // Fixes the epoch's order.
  uint64_t key() const { return DeriveKey(seed, number); }
};

// What a source shares with its iterators and with the copies that graph
// rewrites and fusion make of it. It travels as a scalar variant tensor. An
// exported graph holds the seed and the table, and starts at epoch 0.
class SourceState {
 public:
  SourceState(int64_t seed, std::shared_ptr<const MemoryTable> table)
      : first_seed_(seed), table_(std::move(table)), next_{seed, 0} {}

  static std::shared_ptr<SourceState> From(const tf::Tensor& tensor);

  Epoch TakeEpoch();
  Epoch next_epoch() const;
  void set_next_epoch(Epoch epoch);

  KnownFiles& files() { return files_; }
  int64_t first_seed() const { return first_seed_; }
  // Null for a source that reads files.
  const std::shared_ptr<const MemoryTable>& table() const { return table_; }
  int64_t ExportedBytes() const;

 private:
  const int64_t first_seed_;
  const std::shared_ptr<const MemoryTable> table_;
  mutable std::mutex mutex_;
  Epoch next_ TF_GUARDED_BY(mutex_);
  KnownFiles files_;
};

// An iterator's epoch. It is taken at the first element, because Keras makes
// iterators that it never reads.
class IteratorEpoch {
 public:
  explicit IteratorEpoch(SourceState* state) : state_(state) {}

  bool taken() const { return epoch_.has_value(); }
  const Epoch& Take();
  // For a worker of the tf.data service, whose epoch comes with its splits.
  void Adopt(Epoch epoch) { epoch_ = epoch; }

  void Save(CheckpointWriter& writer) const;
  // Later iterators follow on from the restored epoch.
  void Restore(const CheckpointReader& reader);

 private:
  SourceState* const state_;
  std::optional<Epoch> epoch_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_SOURCE_STATE_H_
