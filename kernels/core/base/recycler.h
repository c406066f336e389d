#ifndef TFDATA_EXT_KERNELS_CORE_BASE_RECYCLER_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_RECYCLER_H_

#include <cstddef>
#include <mutex>
#include <vector>

namespace tfdata_ext {

// Keeps the last few freed blocks for the next batches. In some states of its
// heap, malloc gives each batch's pages back to the system, and faulting them
// in again makes an epoch three times as slow.
class Recycler {
 public:
  static constexpr size_t kAlignment = 64;
  static constexpr size_t kMinBytes = 64 << 10;
  static constexpr size_t kMaxBytes = 4 << 20;
  static constexpr size_t kMaxKeptBytes = 16 << 20;

  // Smaller blocks share their pages, and larger ones get huge pages.
  static bool IsFor(size_t bytes) {
    return kMinBytes <= bytes && bytes <= kMaxBytes;
  }

  // The room is reserved, because Give runs in destructors and must not throw.
  Recycler() { kept_.reserve(kMaxKeptBytes / kMinBytes + 1); }
  ~Recycler();

  // Needs IsFor(bytes). Null if memory runs out.
  void* Take(size_t bytes);
  // From any thread.
  void Give(void* data);

  size_t kept_bytes() const;

 private:
  // Stands before a block's data.
  struct alignas(kAlignment) Header {
    size_t capacity;
  };

  mutable std::mutex mutex_;
  std::vector<Header*> kept_;  // Oldest first.
  size_t kept_bytes_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_RECYCLER_H_
