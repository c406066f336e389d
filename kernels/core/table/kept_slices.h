#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_KEPT_SLICES_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_KEPT_SLICES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "kernels/core/base/limits.h"
#include "kernels/core/table/column.h"

namespace tfdata_ext {

// The decoded slices of a table that fits its buffer. Any thread may use it.
class KeptSlices {
 public:
  // Null unless it is kept.
  std::shared_ptr<const Block> Find(int64_t slice) const {
    std::lock_guard lock(mutex_);
    const auto found = slices_.find(slice);
    return found == slices_.end() ? nullptr : found->second;
  }

  // That it fits is an estimate. Once that proves far too low, nothing is kept.
  void Keep(int64_t slice, std::shared_ptr<const Block> rows, int64_t bytes,
            int64_t buffer_bytes) {
    constexpr int64_t kPaddingOfBuffers = 1 << 20;
    std::lock_guard lock(mutex_);
    if (!slices_.emplace(slice, std::move(rows)).second) return;
    bytes_ = SaturatingAdd(bytes_, bytes);
    if ((bytes_ - kPaddingOfBuffers) / 2 > buffer_bytes) slices_.clear();
  }

  // Returns whether any were kept.
  bool Clear() {
    std::lock_guard lock(mutex_);
    return !std::exchange(slices_, {}).empty();
  }

 private:
  mutable std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<const Block>> slices_;
  int64_t bytes_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_KEPT_SLICES_H_
