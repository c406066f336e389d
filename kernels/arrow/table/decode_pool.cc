#include "kernels/arrow/table/decode_pool.h"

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

int64_t TakeRefusedBytes() { return std::exchange(refused_bytes, 0); }

}  // namespace tfdata_ext
