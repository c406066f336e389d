#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_SNAPSHOT_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_SNAPSHOT_H_

#include <cstdint>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {

// The whole state of a TextBatcher. Stored checkpoints hold this layout.
struct TextSnapshot {
  std::vector<int64_t> numbers;
  std::vector<uint32_t> records;  // Those that wait in a buffer or a bucket.
};

inline void ExpectOfSnapshot(bool condition) {
  if (condition) return;
  throw Error(Error::kDataLoss, "The checkpoint of a text dataset is damaged")
      .Advise("Restore an earlier checkpoint.");
}

// Takes a snapshot's numbers in turn, and throws for an impossible one.
class SnapshotNumbers {
 public:
  explicit SnapshotNumbers(const std::vector<int64_t>& numbers)
      : numbers_(numbers) {}

  // The default maximum leaves a counter room to go on.
  int64_t Take(int64_t minimum = 0, int64_t maximum = kInt64Max / 2) {
    ExpectOfSnapshot(!done() && minimum <= numbers_[next_] &&
                     numbers_[next_] <= maximum);
    return numbers_[next_++];
  }
  bool TakeFlag() { return Take(0, 1); }
  bool done() const { return next_ == numbers_.size(); }

 private:
  const std::vector<int64_t>& numbers_;
  size_t next_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_SNAPSHOT_H_
