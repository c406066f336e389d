#include "kernels/core/order/look_ahead.h"

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(ElementsComeInOrderAndTheCallerMakesWhatJobsCannot) {
  constexpr int64_t kStep = 3, kEnd = 3001;
  const auto is_odd_one = [](int64_t position) { return position % 700 == 0; };
  for (const int threads : {0, 1, 8}) {
    Workers workers;
    workers.set_limit(threads);
    LookAhead<int64_t> ahead(&workers, kStep);
    const auto job = [=](Span positions) {
      std::vector<int64_t> made;
      for (int64_t at = positions.begin; at < positions.end && !is_odd_one(at);
           at += kStep)
        made.push_back(at);
      return made;
    };
    for (int64_t at = 0; at < kEnd;) {
      auto element = ahead.TakeReady();
      if (!element) element = ahead.Take({at, kEnd}, {16, threads + 1}, job);
      EXPECT(element ? *element == at : is_odd_one(at) || at + kStep > kEnd);
      at += element ? kStep : 1;  // As damage does, it moves all later ones.
    }
  }
}

}  // namespace
}  // namespace tfdata_ext
