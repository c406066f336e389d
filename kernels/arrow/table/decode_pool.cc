#include "kernels/arrow/table/decode_pool.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "arrow/memory_pool.h"
#include "kernels/core/base/recycler.h"

namespace tfdata_ext {
namespace {

thread_local int64_t refused_bytes = 0;
std::atomic<int> scope_count = 0;

// Arrow's allocator is as good for smaller blocks.
constexpr size_t kMinRecycledBytes = 16 << 10;
constexpr size_t kMaxKeptBytes = 256 << 20, kSlackBytes = 4 << 20;

Recycler& Blocks() {
  static auto* const recycler = new Recycler(
      {kMinRecycledBytes, Recycler::kMaxBytes, kMaxKeptBytes, kSlackBytes,
       [](size_t bytes) -> void* {
         uint8_t* data;
         return arrow::default_memory_pool()
                        ->Allocate(bytes, Recycler::kAlignment, &data)
                        .ok()
                    ? data
                    : nullptr;
       },
       [](void* data, size_t bytes) {
         arrow::default_memory_pool()->Free(static_cast<uint8_t*>(data), bytes,
                                            Recycler::kAlignment);
       }});
  return *recycler;
}

bool IsRecycled(int64_t size, int64_t alignment) {
  return Blocks().IsFor(size) && alignment <= Recycler::kAlignment;
}

class RecyclingPool : public arrow::ProxyMemoryPool {
 public:
  using ProxyMemoryPool::ProxyMemoryPool;

  arrow::Status Allocate(int64_t size, int64_t alignment,
                         uint8_t** out) override {
    if (!IsRecycled(size, alignment))
      return Watched(size, [&] {
        return ProxyMemoryPool::Allocate(size, alignment, out);
      });
    *out = static_cast<uint8_t*>(Blocks().Take(size));
    if (*out) return arrow::Status::OK();
    refused_bytes = size;
    return arrow::Status::OutOfMemory("malloc of size ", size, " failed");
  }

  arrow::Status Reallocate(int64_t old_size, int64_t size, int64_t alignment,
                           uint8_t** data) override {
    const bool was_recycled = IsRecycled(old_size, alignment),
               is_recycled = IsRecycled(size, alignment);
    if (!was_recycled && !is_recycled) {
      return Watched(size, [&] {
        return ProxyMemoryPool::Reallocate(old_size, size, alignment, data);
      });
    }
    if (was_recycled && is_recycled &&
        Recycler::CapacityFor(old_size) == Recycler::CapacityFor(size))
      return arrow::Status::OK();
    uint8_t* moved;
    ARROW_RETURN_NOT_OK(Allocate(size, alignment, &moved));
    std::memcpy(moved, *data, std::min(old_size, size));
    Free(std::exchange(*data, moved), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* data, int64_t size, int64_t alignment) override {
    if (!IsRecycled(size, alignment))
      return ProxyMemoryPool::Free(data, size, alignment);
    Blocks().Give(data, size);
    if (scope_count == 0) Blocks().Clear();
  }

 private:
  template <typename Attempt>
  static arrow::Status Watched(int64_t size, Attempt attempt) {
    if (attempt().ok()) return arrow::Status::OK();
    Blocks().Clear();
    const arrow::Status status = attempt();
    if (!status.ok()) refused_bytes = size;
    return status;
  }
};

}  // namespace

arrow::MemoryPool* DecodePool() {
  static auto* const pool = new RecyclingPool(arrow::default_memory_pool());
  return pool;
}

DecodingScope::DecodingScope() { ++scope_count; }

DecodingScope::~DecodingScope() {
  --scope_count;
  ReleaseDecodeMemory();
}

void ReleaseDecodeMemory() {
  constexpr int64_t kMuch = 16 << 20;
  static std::atomic<int64_t> at_last_release = 0;
  Blocks().Clear();
  arrow::MemoryPool& pool = *arrow::default_memory_pool();
  const int64_t freed = pool.total_bytes_allocated() - pool.bytes_allocated();
  if (freed - at_last_release < kMuch) return;
  at_last_release = freed;
  pool.ReleaseUnused();
}

int64_t TakeRefusedBytes() { return std::exchange(refused_bytes, 0); }

}  // namespace tfdata_ext
