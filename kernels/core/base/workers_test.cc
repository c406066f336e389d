#include "kernels/core/base/workers.h"

#include <atomic>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(EachTaskRunsOnceWithAnyNumberOfThreads) {
  for (const int limit : {0, 1, 8}) {
    std::vector<int> runs(500);
    Workers workers;
    workers.set_limit(limit);
    std::vector<std::shared_ptr<Task>> tasks;
    for (int& count : runs) {
      tasks.push_back(workers.Add([&] {
        ++count;
        Require(&count != &runs[7], "failed");
      }));
    }
    for (size_t i = 0; i < tasks.size(); ++i) {
      const std::string error =
          testing::ErrorOf([&] { workers.HelpUntil(*tasks[i]); });
      EXPECT(runs[i] == 1 && error == (i == 7 ? "failed" : ""));
    }
  }
}

TEST(NoMoreRunAtOnceThanTheLimit) {
  std::atomic<int> running = 0, excess = 0;
  Workers workers;
  workers.set_limit(8);
  std::vector<std::shared_ptr<Task>> tasks;
  for (int i = 0; i < 8; ++i) tasks.push_back(workers.Add([] {}));
  workers.set_limit(2);
  for (int i = 0; i < 100; ++i) {
    tasks.push_back(workers.Add([&] {
      excess += ++running > 2;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      --running;
    }));
  }
  while (!tasks.back()->is_done()) std::this_thread::yield();
  EXPECT(excess == 0);
}

TEST(ADroppedTaskNeverRuns) {
  bool has_run = false;
  Workers workers;
  workers.Add([&] { has_run = true; });
  const auto later = workers.Add([] {});
  workers.set_limit(1);
  while (!later->is_done()) std::this_thread::yield();
  EXPECT(!has_run);
}

}  // namespace
}  // namespace tfdata_ext
