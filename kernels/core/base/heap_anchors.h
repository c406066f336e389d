#ifndef TFDATA_EXT_KERNELS_CORE_BASE_HEAP_ANCHORS_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_HEAP_ANCHORS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

namespace tfdata_ext {

// Each string of a tensor is a block of malloc's, so no Recycler can keep it.
// When a batch at the top of a heap is freed, malloc gives its pages back, and
// faulting them in again costs more than decoding did. One more block after the
// batch prevents that, until this is destroyed or has served many more.
class HeapAnchors {
 public:
  // After so many blocks of so many bytes in all, on the thread that made them.
  void Add(int64_t blocks, int64_t bytes) {
    if (bytes < kMinBytes) return;
    // Of their size, so that it comes from where they did.
    anchors_[next_++ % anchors_.size()].reset(
        new char[std::min(bytes / blocks, kMaxAnchorBytes)]);
  }

 private:
  static constexpr int64_t kMinBytes = 256 << 10, kMaxAnchorBytes = 64 << 10;

  std::array<std::unique_ptr<char[]>, 32> anchors_;
  size_t next_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_HEAP_ANCHORS_H_
