#include "kernels/arrow/table/decode_pool.h"

#include <algorithm>

#include "arrow/memory_pool.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

int64_t HeldBytes() { return arrow::default_memory_pool()->bytes_allocated(); }

TEST(ABufferKeepsItsContentsAtEverySizeAndIsFreedWhole) {
  const int64_t before = HeldBytes();
  {
    const DecodingScope scope;
    uint8_t* data;
    int64_t size = 100;
    uint8_t mark = 0;
    EXPECT(DecodePool()->Allocate(size, &data).ok());
    // Into, within and out of the sizes that are recycled, and back.
    for (const int64_t next : {200, 17'000, 17'100, 300'000, 64 << 20,
                               (64 << 20) + 1, 1 << 20, 16 << 10, 50}) {
      std::fill_n(data, size, ++mark);
      EXPECT(DecodePool()->Reallocate(size, next, &data).ok());
      const int64_t common = std::min(size, next);
      EXPECT(std::count(data, data + common, mark) == common);
      size = next;
    }
    DecodePool()->Free(data, size);
  }
  EXPECT(HeldBytes() == before);
}

TEST(NothingIsKeptWhileNobodyDecodes) {
  const int64_t before = HeldBytes();
  uint8_t* data;
  EXPECT(DecodePool()->Allocate(1 << 20, &data).ok());
  DecodePool()->Free(data, 1 << 20);
  EXPECT(HeldBytes() == before);
}

}  // namespace
}  // namespace tfdata_ext
