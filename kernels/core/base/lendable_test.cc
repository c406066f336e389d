#include "kernels/core/base/lendable.h"

#include <atomic>
#include <future>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kAll = Lendable::kMaxLentBytes;

TEST(ALoanKeepsTheMemoryAndTheLenderDoesNotKeepTheLoan) {
  auto memory = std::make_shared<int>();
  const std::weak_ptr<int> watched = memory;
  auto loan = Lendable(std::move(memory), kAll).Borrow();
  EXPECT(loan && !watched.expired());
  loan.reset();
  EXPECT(watched.expired());

  Lendable first(nullptr, kAll), second(nullptr, kAll);
  EXPECT(first.Borrow() != nullptr);
  EXPECT(second.Borrow() != nullptr);
}

TEST(MemoryCountsOnceUntilItsLastLoanEnds) {
  Lendable large(nullptr, kAll - 1), small(nullptr, 2), tiny(nullptr, 1);
  auto first = large.Borrow(), second = large.Borrow();
  EXPECT(first && second && !small.Borrow() && tiny.Borrow());
  first.reset();
  EXPECT(!small.Borrow());
  second.reset();
  EXPECT(small.Borrow() != nullptr);
  EXPECT(!Lendable(nullptr, INT64_MAX).Borrow());
}

TEST(ThreadsNeverHoldMoreThanTheLimit) {
  std::atomic<int> holders = 0;
  const auto is_always_alone = [&] {
    Lendable own(nullptr, kAll / 2 + 1);
    bool is_alone = true;
    for (int i = 0; i < 20000; ++i) {
      if (const auto loan = own.Borrow()) {
        is_alone &= ++holders == 1;
        --holders;
      }
    }
    return is_alone;
  };
  auto other = std::async(std::launch::async, is_always_alone);
  EXPECT(is_always_alone() && other.get());
  EXPECT(Lendable(nullptr, kAll).Borrow() != nullptr);
}

}  // namespace
}  // namespace tfdata_ext
