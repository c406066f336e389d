#include "kernels/core/base/pages.h"

#include <algorithm>
#include <cstring>
#include <future>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(FreedPagesAreHandedOutAgainAndHeldOnesAreNot) {
  for (const size_t bytes : {100, 5 << 20}) {
    SparePages pages;
    auto first = pages.Take(bytes);
    const auto second = pages.Take(bytes);
    std::memset(first.get(), 1, bytes);
    std::memset(second.get(), 2, bytes);
    first.reset();
    EXPECT(pages.Take(bytes - 1).get()[bytes - 2] == 1);
    std::memset(pages.Take(2 * bytes).get(), 3, 2 * bytes);
    EXPECT(second.get()[0] == 2 && second.get()[bytes - 1] == 2);
  }
}

TEST(PagesInUseAreApartOnAnyThread) {
  SparePages pages;
  const auto stays_intact = [&](char mark) {
    for (size_t i = 0; i < 300; ++i) {
      const size_t bytes = 1000 << i % 4;
      const auto held = pages.Take(bytes);
      std::memset(held.get(), mark, bytes);
      if (std::count(held.get(), held.get() + bytes, mark) != bytes)
        return false;
    }
    return true;
  };
  auto other = std::async(std::launch::async, stays_intact, 'a');
  EXPECT(stays_intact('b') && other.get());
}

}  // namespace
}  // namespace tfdata_ext
