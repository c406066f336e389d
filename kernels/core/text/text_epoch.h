#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_EPOCH_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_EPOCH_H_

#include <cstdint>
#include <functional>

#include "kernels/core/text/text_batcher.h"

namespace tfdata_ext {

// A TextBatcher whose place is cheap to save after every batch.
//
// The place is an earlier snapshot and a number of steps, which Restore takes
// again. A snapshot copies the shuffle buffer, so a new one is due only after
// several times as much text has been read.
class TextEpoch {
 public:
  TextEpoch(const TextPlan& plan, TextHost& host) : batcher_(plan, host) {}

  // How many may work beside the caller. No result depends on it.
  void set_threads(int threads) { batcher_.set_threads(threads); }

  // Calls `use` with the next batch, or returns false at the end. After a
  // passing fault, one in `use` included, the next call gives the same batch.
  bool Next(const std::function<void(const TextBatch&)>& use);

  bool IsSnapshotDue() const;
  TextSnapshot TakeSnapshot();
  // Batches and lasting faults since the last snapshot.
  int64_t steps() const { return steps_; }

  // For a new epoch. An empty snapshot stands for its start.
  void Restore(const TextSnapshot& snapshot, int64_t steps);

 private:
  TextBatcher batcher_;
  int64_t steps_ = 0;
  int64_t bytes_at_snapshot_ = 0;
  bool steps_can_repeat_ = true;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_EPOCH_H_
