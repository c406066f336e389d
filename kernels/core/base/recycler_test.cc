#include "kernels/core/base/recycler.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

constexpr size_t kMegabyte = 1 << 20;
std::atomic<size_t> allocated_bytes = 0;

// Its memory runs out at 100 MiB.
Recycler Keeping(size_t max_kept_bytes, size_t slack_bytes) {
  return Recycler({1, Recycler::kMaxBytes, max_kept_bytes, slack_bytes,
                   [](size_t bytes) -> void* {
                     if (allocated_bytes + bytes > 100 * kMegabyte)
                       return nullptr;
                     allocated_bytes += bytes;
                     return std::aligned_alloc(Recycler::kAlignment, bytes);
                   },
                   [](void* data, size_t bytes) {
                     allocated_bytes -= bytes;
                     std::free(data);
                   }});
}

TEST(ACapacityIsAlignedAndAtMostAnEighthMore) {
  for (size_t bytes = 1; bytes <= Recycler::kMaxBytes;
       bytes += 1 + bytes / 999) {
    const size_t capacity = Recycler::CapacityFor(bytes);
    EXPECT(bytes <= capacity && capacity % Recycler::kAlignment == 0);
    EXPECT(capacity < bytes + std::max(bytes / 8 + 1, Recycler::kAlignment));
    EXPECT(Recycler::CapacityFor(capacity) == capacity);
  }
}

TEST(AFreedBlockServesTheNextOfALikeSize) {
  Recycler recycler = Keeping(kMegabyte, kMegabyte);
  void* const first = recycler.Take(256 << 10);
  recycler.Give(first, 256 << 10);
  void* const smaller = recycler.Take(128 << 10);
  void* const alike = recycler.Take(250 << 10);
  EXPECT(smaller != first && alike == first && recycler.kept_bytes() == 0);
  recycler.Give(smaller, 128 << 10);
  recycler.Give(alike, 250 << 10);
}

TEST(OnlyTheLastFewAreKept) {
  Recycler recycler = Keeping(16 * kMegabyte, 0);
  std::vector<void*> blocks(40);
  for (void*& block : blocks) block = recycler.Take(kMegabyte);
  for (void* block : blocks) recycler.Give(block, kMegabyte);
  EXPECT(allocated_bytes == 16 * kMegabyte);
  EXPECT(recycler.Take(kMegabyte) == blocks.back());
  recycler.Give(blocks.back(), kMegabyte);
  recycler.Clear();
  EXPECT(allocated_bytes == 0);
}

TEST(ItHoldsLittleMoreThanWasEverInUse) {
  Recycler recycler = Keeping(Recycler::kMaxBytes, 4096);
  std::mt19937 random(0);
  std::vector<std::pair<void*, size_t>> in_use;
  size_t used = 0, most = 0;
  for (int i = 0; i < 5000 || !in_use.empty(); ++i) {
    if (i < 5000 && (in_use.empty() || random() % 2)) {
      const size_t bytes = 1 + random() % (64 << random() % 12);
      in_use.emplace_back(recycler.Take(bytes), bytes);
      std::memset(in_use.back().first, 1, bytes);
      most = std::max(most, used += Recycler::CapacityFor(bytes));
    } else {
      std::swap(in_use[random() % in_use.size()], in_use.back());
      recycler.Give(in_use.back().first, in_use.back().second);
      used -= Recycler::CapacityFor(in_use.back().second);
      in_use.pop_back();
    }
    EXPECT(allocated_bytes == used + recycler.kept_bytes());
    EXPECT(allocated_bytes <= most + 4096);
  }
}

TEST(ItGoesOnAfterMemoryHasRunOut) {
  Recycler recycler = Keeping(Recycler::kMaxBytes, 0);
  void* const first = recycler.Take(Recycler::kMaxBytes);
  EXPECT(first && !recycler.Take(Recycler::kMaxBytes));
  recycler.Give(first, Recycler::kMaxBytes);
  // What is kept makes way.
  void* const other = recycler.Take(50 * kMegabyte);
  EXPECT(other);
  recycler.Give(other, 50 * kMegabyte);
}

TEST(BlocksInUseAreAlignedAndApartOnAnyThread) {
  Recycler recycler = Keeping(kMegabyte, kMegabyte);
  const auto use = [&](char mark, bool* is_intact) {
    for (size_t i = 0; i < 300; ++i) {
      const size_t bytes = 1 + i * 7919 % 100'000;
      char* const data = static_cast<char*>(recycler.Take(bytes));
      std::fill_n(data, bytes, mark);
      std::this_thread::yield();
      *is_intact &= std::count(data, data + bytes, mark) == bytes &&
                    reinterpret_cast<uintptr_t>(data) % 64 == 0;
      recycler.Give(data, bytes);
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
