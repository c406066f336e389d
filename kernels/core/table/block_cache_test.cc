#include "kernels/core/table/block_cache.h"

#include <array>
#include <atomic>
#include <thread>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(EachBlockIsLoadedOnceWhoeverGetsThereFirst) {
  constexpr int kBlocks = 200;
  std::array<std::atomic<int>, kBlocks + 2> loads = {};
  BlockCache cache([&](int64_t block) {
    ++loads[block];
    Require(block != 7, "damaged");
    return std::make_shared<Block>(block);
  });
  std::thread first([&] { cache.Work(); }), second([&] { cache.Work(); });
  int faults = 0, right = 0;
  for (int block = 0; block < kBlocks; ++block) {
    cache.Want({block, block + 1, block + 2});
    faults += testing::ErrorOf([&] {
                right += cache.Get(block)->size() == block;
              }) == "damaged";
  }
  cache.Stop();
  first.join();
  second.join();
  EXPECT(faults == 1 && right == kBlocks - 1);
  for (int block = 0; block < kBlocks; ++block) EXPECT(loads[block] == 1);
}

TEST(ABlockNoLongerWantedIsFreed) {
  BlockCache cache([](int64_t) { return std::make_shared<Block>(); });
  cache.Want({0});
  const std::weak_ptr<const Block> block = cache.Get(0);
  EXPECT(!block.expired());
  cache.Want({1});
  EXPECT(block.expired());
}

}  // namespace
}  // namespace tfdata_ext
