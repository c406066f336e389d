#ifndef TFDATA_EXT_KERNELS_CORE_BASE_LENDABLE_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_LENDABLE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace tfdata_ext {

// Memory that batches may point into, which saves them a copy. A small batch
// then keeps all of it alive for as long as the user likes, so the process
// lends only so much at a time. Any thread may use it.
class Lendable {
 public:
  static constexpr int64_t kMaxLentBytes = 64 << 20;

  // `bytes` is all that `owner` keeps alive.
  Lendable(std::shared_ptr<const void> owner, int64_t bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  // It keeps the memory alive, and may outlive this. Null if too much is lent.
  std::shared_ptr<const void> Borrow();

 private:
  const std::shared_ptr<const void> owner_;
  const int64_t bytes_;
  std::mutex mutex_;
  // All borrowers share one, so that the memory counts once.
  std::weak_ptr<const void> loan_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_LENDABLE_H_
