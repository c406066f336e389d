#include "kernels/core/base/recycler.h"

#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(AFreedBlockServesTheNextOfALikeSize) {
  Recycler recycler;
  void* const first = recycler.Take(256 << 10);
  recycler.Give(first);
  void* const smaller = recycler.Take(128 << 10);
  void* const alike = recycler.Take(250 << 10);
  EXPECT(smaller != first && alike == first && recycler.kept_bytes() == 0);
  recycler.Give(smaller);
  recycler.Give(alike);
}

TEST(OnlyTheLastFewAreKept) {
  Recycler recycler;
  std::vector<void*> blocks(40);
  for (void*& block : blocks) block = recycler.Take(1 << 20);
  for (void* block : blocks) recycler.Give(block);
  EXPECT(recycler.kept_bytes() == Recycler::kMaxKeptBytes);
}

TEST(BlocksInUseAreAlignedAndApartOnAnyThread) {
  Recycler recycler;
  const auto use = [&](char mark, bool* is_intact) {
    for (size_t i = 0; i < 300; ++i) {
      const size_t bytes = Recycler::kMinBytes + i * 7919 % 100'000;
      char* const data = static_cast<char*>(recycler.Take(bytes));
      std::fill_n(data, bytes, mark);
      std::this_thread::yield();
      *is_intact &= std::count(data, data + bytes, mark) == bytes &&
                    reinterpret_cast<uintptr_t>(data) % 64 == 0;
      recycler.Give(data);
    }
  };
  bool first = true, second = true;
  std::thread other(use, 'a', &first);
  use('b', &second);
  other.join();
  EXPECT(first && second);
}

}  // namespace
}  // namespace tfdata_ext
