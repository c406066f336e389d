#include "kernels/core/order/mixture.h"

#include <numeric>
#include <random>

#include "kernels/core/base/limits.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

// Checks 2,000 elements from `first` on, one at a time and by arithmetic.
void ExpectShares(const std::vector<int64_t>& weights, int64_t first) {
  const Mixture mixture(weights);
  const __int128 total =
      std::accumulate(weights.begin(), weights.end(), int64_t{0});
  const __int128 bound = weights.size() <= 3 ? total : 2 * total;
  std::vector<int64_t> counts = mixture.CountsAt(first);
  int64_t elements = first;
  for (const int input : mixture.InputsAt(first, 2000)) {
    ++counts.at(input);
    EXPECT(counts == mixture.CountsAt(++elements));
    for (size_t i = 0; i < weights.size(); ++i) {
      const __int128 error =
          counts[i] * total - __int128{elements} * weights[i];
      EXPECT(-bound < error && error < bound);
    }
  }
}

TEST(EachInputStaysNearItsShare) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int64_t> weights(1 + random() % (trial % 2 ? 3 : 20));
    for (int64_t& weight : weights)
      weight = 1 + random() % (int64_t{2} << random() % 12);
    ExpectShares(weights, trial % 3 ? 0 : random() >> 2);
  }
}

TEST(TheDeepestTreeStaysNearItsShares) {
  std::vector<int64_t> weights = {1, 1};
  while (weights.size() < 15)
    weights.push_back(weights.back() + weights[weights.size() - 2]);
  ExpectShares(weights, 0);
}

TEST(TheLargestNumbersDoNotOverflow) {
  ExpectShares({Mixture::kMaxTotalWeight - 1, 1}, kInt64Max - 2000);
  ExpectShares({1, Mixture::kMaxTotalWeight / 3, Mixture::kMaxTotalWeight / 2},
               kInt64Max - 2000);
}

TEST(TheOrderIsPinned) {
  EXPECT(Mixture({1, 1}).InputsAt(0, 4) == std::vector{0, 1, 0, 1});
  EXPECT(Mixture({7, 3}).InputsAt(0, 10) ==
         std::vector{0, 1, 0, 0, 0, 1, 0, 0, 1, 0});
  EXPECT(Mixture({1, 1, 1}).InputsAt(0, 3) == std::vector{0, 2, 1});
}

TEST(ImpossibleWeightsAreRefused) {
  for (const std::vector<int64_t>& weights :
       {std::vector<int64_t>{}, {1, 0}, {-1}, {kInt64Max, kInt64Max}}) {
    EXPECT(!testing::ErrorOf([&] { Mixture{weights}; }).empty());
  }
}

}  // namespace
}  // namespace tfdata_ext
