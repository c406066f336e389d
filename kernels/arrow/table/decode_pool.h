#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_DECODE_POOL_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_DECODE_POOL_H_

#include <cstdint>

#include "arrow/type_fwd.h"

namespace tfdata_ext {

// The memory that blocks are decoded into.
arrow::MemoryPool* DecodePool();

// Gives back to the system what the pool has kept, if that may be much.
void ReleaseDecodeMemory();

// The size of the last allocation that failed on this thread since the last
// call, or 0. It tells a damaged length from a lack of memory.
int64_t TakeRefusedBytes();

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_DECODE_POOL_H_
