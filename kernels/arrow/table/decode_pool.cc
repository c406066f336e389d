#include "kernels/arrow/table/decode_pool.h"

#include <atomic>
#include <utility>

#include "arrow/memory_pool.h"

namespace tfdata_ext {
namespace {

thread_local int64_t refused_bytes = 0;

class WatchedPool : public arrow::ProxyMemoryPool {
 public:
  using ProxyMemoryPool::ProxyMemoryPool;

  arrow::Status Allocate(int64_t size, int64_t alignment,
                         uint8_t** out) override {
    return Watched(size, ProxyMemoryPool::Allocate(size, alignment, out));
  }

  arrow::Status Reallocate(int64_t old_size, int64_t size, int64_t alignment,
                           uint8_t** data) override {
    return Watched(
        size, ProxyMemoryPool::Reallocate(old_size, size, alignment, data));
  }

 private:
  static arrow::Status Watched(int64_t size, arrow::Status status) {
    if (!status.ok()) refused_bytes = size;
    return status;
  }
};

}  // namespace

arrow::MemoryPool* DecodePool() {
  static auto* const pool = new WatchedPool(arrow::default_memory_pool());
  return pool;
}

void ReleaseDecodeMemory() {
  constexpr int64_t kMuch = 16 << 20;
  static std::atomic<int64_t> at_last_release = 0;
  const int64_t allocated = DecodePool()->total_bytes_allocated();
  if (allocated - at_last_release < kMuch) return;
  at_last_release = allocated;
  arrow::default_memory_pool()->ReleaseUnused();
}

int64_t TakeRefusedBytes() { return std::exchange(refused_bytes, 0); }

}  // namespace tfdata_ext
