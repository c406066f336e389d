#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_DECODE_POOL_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_DECODE_POOL_H_

#include <cstdint>

// Not by Arrow's header, since ops include this.
namespace arrow {
class MemoryPool;
}

namespace tfdata_ext {

// The memory that blocks are decoded into.
arrow::MemoryPool* DecodePool();

// While any reader has one, the pool keeps what is freed for the next blocks.
// Each calls ReleaseDecodeMemory as it ends.
class DecodingScope {
 public:
  DecodingScope();
  DecodingScope(const DecodingScope&) = delete;
  DecodingScope& operator=(const DecodingScope&) = delete;
  ~DecodingScope();
};

// Frees what the pool has kept, and gives it back to the system if it is much.
void ReleaseDecodeMemory();

// The size of the last allocation that failed on this thread since the last
// call, or 0. It tells a damaged length from a lack of memory.
int64_t TakeRefusedBytes();

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_DECODE_POOL_H_
