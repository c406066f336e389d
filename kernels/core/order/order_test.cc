#include "kernels/core/order/order.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "kernels/core/base/limits.h"
#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

std::vector<int64_t> ItemsAt(const EpochOrder& order, Span positions) {
  std::vector<Span> spans;
  order.AppendItems(positions, &spans);
  std::vector<int64_t> items;
  for (const Span& span : spans) {
    for (int64_t item = span.begin; item < span.end; ++item)
      items.push_back(item);
  }
  return items;
}

Segments TensOfItems(int count) {
  Segments segments;
  for (int i = 0; i < count; ++i) segments.Add(10, 100, 10);
  return segments;
}

TEST(APermutationHitsEachIndexOnce) {
  for (int64_t size : {1, 2, 3, 7, 8, 9, 255, 4095, 4096, 70001}) {
    const Permutation permutation(size, size);
    std::vector<bool> seen(size);
    for (int64_t i = 0; i < size; ++i) seen.at(permutation(i)) = true;
    EXPECT(std::count(seen.begin(), seen.end(), true) == size);
  }
}

TEST(TheLargestPermutationStaysInRange) {
  const Permutation permutation(kInt64Max, 1);
  for (int64_t i = 1; i <= 1000; ++i) EXPECT(permutation(kInt64Max - i) >= 0);
}

TEST(WithoutAKeyPositionsAreItems) {
  const EpochOrder order(TensOfItems(3), {}, 1000, std::nullopt);
  EXPECT(ItemsAt(order, {8, 12}) == std::vector<int64_t>{8, 9, 10, 11});
}

TEST(AReleasedPoolHoldsTheSegmentsThatFitAndAtLeastOne) {
  for (const auto& [bytes, per_pool] :
       {std::pair{0, 1}, {299, 2}, {300, 3}, {9999, 7}}) {
    const EpochOrder order(TensOfItems(7), {}, bytes, 5);
    std::set<int64_t> drawn;
    for (int64_t item : ItemsAt(order, {0, 10 * per_pool}))
      drawn.insert(item / 10);
    EXPECT(drawn.size() == per_pool);
    EXPECT(order.PositionsOfWindow(0) == Span{0, 10 * per_pool});
  }
}

TEST(OneLaneThatFitsHasTheReleasedOrder) {
  const EpochOrder released(TensOfItems(7), {}, 700, 5),
      lane(TensOfItems(7), {1, 0, 1, 70}, 700, 5);
  EXPECT(ItemsAt(released, {0, 70}) == ItemsAt(lane, {0, 70}));
}

TEST(AnEpochIsTheSameFromAnyPosition) {
  for (const Lanes lanes : {Lanes{}, {1, 0, 1, 70}, {6, 0, 6, 70}}) {
    const EpochOrder order(TensOfItems(7), lanes, 300, 5);
    std::vector<int64_t> whole = ItemsAt(order, {0, 70}), sorted(70);
    for (int64_t start = 0; start < 70; ++start) {
      EXPECT(ItemsAt(order, {start, 70}) ==
             std::vector(whole.begin() + start, whole.end()));
      EXPECT(ItemsAt(order, {start, start + 1})[0] == whole[start]);
    }
    std::iota(sorted.begin(), sorted.end(), 0);
    EXPECT(whole != sorted &&
           std::is_permutation(whole.begin(), whole.end(), sorted.begin()));
  }
}

TEST(EachItemComesAmongThePositionsOfItsRun) {
  const EpochOrder order(TensOfItems(7), {4, 0, 4, 70}, 130, 5);
  int64_t count = 0;
  order.ForEachRun([&](Span items, Span positions) {
    const std::vector<int64_t> there = ItemsAt(order, positions);
    EXPECT(items.size() <= 3);
    for (int64_t item = items.begin; item < items.end; ++item, ++count)
      EXPECT(std::count(there.begin(), there.end(), item) == 1);
  });
  EXPECT(count == 70);
}

// The items of each round, when `shards` deal 12 lanes of segments of 10.
std::vector<std::set<int64_t>> Rounds(int64_t total, int64_t shards) {
  std::vector<std::set<int64_t>> rounds(total / 12 + 1);
  const int64_t owned = 12 / shards;
  for (int64_t shard = 0; shard < shards; ++shard) {
    const Span own = {total * shard / shards, total * (shard + 1) / shards};
    Segments segments;
    for (int64_t at = own.begin, end; at < own.end; at = end) {
      end = std::min(own.end, at / 10 * 10 + 10);
      segments.Add(end - at, 100, 7 + at / 10 % 3);
    }
    const EpochOrder order(segments, {12, shard * owned, owned, total}, 900, 5);
    const std::vector<int64_t> items = ItemsAt(order, {0, own.size()});
    for (size_t i = 0; i < items.size(); ++i)
      rounds[i / owned].insert(own.begin + items[i]);
  }
  return rounds;
}

TEST(ARoundHoldsTheSameItemsForAnyNumberOfShards) {
  for (const int64_t total : {5, 12, 361, 1007}) {
    for (const int64_t shards : {2, 3, 4, 6, 12})
      EXPECT(Rounds(total, shards) == Rounds(total, 1));
  }
}

}  // namespace
}  // namespace tfdata_ext
