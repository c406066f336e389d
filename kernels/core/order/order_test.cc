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
  for (int i = 0; i < count; ++i) segments.Add(10, 100);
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
  const Segments segments = TensOfItems(3);
  const EpochOrder order(segments, std::nullopt, 1000);
  EXPECT(ItemsAt(order, {8, 12}) == std::vector<int64_t>{8, 9, 10, 11});
  EXPECT(order.RanksFor({8, 12}) == Span{0, 2});
}

TEST(APoolHoldsTheSegmentsThatFitAndAtLeastOne) {
  const Segments segments = TensOfItems(7);
  for (const auto& [bytes, per_pool] :
       {std::pair{0, 1}, {299, 2}, {300, 3}, {9999, 7}}) {
    const EpochOrder order(segments, 5, bytes);
    std::set<int64_t> drawn, announced;
    for (int64_t item : ItemsAt(order, {0, 10 * per_pool}))
      drawn.insert(item / 10);
    EXPECT(order.RanksFor({0, 1}) == Span{0, per_pool});
    for (int rank = 0; rank < per_pool; ++rank)
      announced.insert(order.SegmentAt(rank));
    EXPECT(drawn == announced);
  }
}

TEST(AnEpochIsTheSameFromAnyPosition) {
  const Segments segments = TensOfItems(7);
  const EpochOrder order(segments, 5, 300);
  std::vector<int64_t> whole = ItemsAt(order, {0, 70}), sorted(70);
  for (int64_t start = 0; start < 70; ++start) {
    EXPECT(ItemsAt(order, {start, 70}) ==
           std::vector(whole.begin() + start, whole.end()));
  }
  std::iota(sorted.begin(), sorted.end(), 0);
  EXPECT(whole != sorted &&
         std::is_permutation(whole.begin(), whole.end(), sorted.begin()));
}

}  // namespace
}  // namespace tfdata_ext
