#include "kernels/core/window/window.h"

#include <vector>

#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

using Rows = std::vector<int64_t>;

// The definition, for the rows [first, stop).
std::vector<Rows> Expected(const Windowing& w, int64_t first, int64_t stop) {
  std::vector<Rows> windows;
  for (int64_t start = first; start < stop; start += w.shift) {
    Rows rows;
    for (int64_t j = 0; j < w.size && start + j * w.stride < stop; ++j) {
      rows.push_back(start + j * w.stride);
    }
    if (rows.size() == w.size || !w.drop_remainder) windows.push_back(rows);
  }
  return windows;
}

std::vector<Windowing> Grid() {
  std::vector<Windowing> grid;
  for (int64_t size = 1; size <= 4; ++size) {
    for (int64_t shift = 1; shift <= 9; ++shift) {
      for (int64_t stride = 1; stride <= 3; ++stride) {
        grid.push_back({size, shift, stride, false});
        grid.push_back({size, shift, stride, true});
      }
    }
  }
  return grid;
}

// Stores the numbers 0, 1, 2, ... as a kernel stores rows.
struct Stream {
  explicit Stream(const Windowing& w) : windowing(w), queue(w) {}

  void Add(int64_t count) {
    queue.Add(count, [&](int64_t first, int64_t rows) {
      for (int64_t i = 0; i < rows; ++i) stored.push_back(read + first + i);
    });
    read += count;
  }

  void EndRun() {
    queue.EndRun();
    stored.resize(queue.stop_row());
  }

  void Drain() {
    while (queue.ready() > 0) {
      const auto [start, length] = queue.Pop();
      Rows& rows = windows.emplace_back();
      for (int64_t j = 0; j < length; ++j) {
        rows.push_back(stored.at(start + j * windowing.stride));
      }
    }
  }

  void SaveAndRestore() {
    stored.erase(stored.begin(), stored.begin() + queue.first_row());
    WindowQueue restored(windowing);
    EXPECT(restored.Restore(queue.Save()));
    queue = restored;
  }

  Windowing windowing;
  WindowQueue queue;
  int64_t read = 0;
  Rows stored;
  std::vector<Rows> windows;
};

TEST(CountsAndLengthsFollowTheDefinition) {
  for (const Windowing& w : Grid()) {
    for (int64_t rows = 0; rows < 25; ++rows) {
      const std::vector<Rows> expected = Expected(w, 0, rows);
      EXPECT(w.Count(rows) == expected.size());
      for (const Rows& window : expected) {
        EXPECT(w.Length(rows - window[0]) == window.size());
      }
    }
  }
}

TEST(HugeArgumentsDoNotOverflow) {
  constexpr int64_t k32 = int64_t{1} << 32;
  EXPECT(Windowing{k32 + 1, 1, k32, true}.Count(3) == 0);
  EXPECT(Windowing{k32 + 1, 1, k32, true}.Span() == kInt64Max);
  EXPECT(Windowing{kInt64Max, 1, 1, true}.Count(kInt64Max) == 1);
  EXPECT(Windowing{2, 1, kInt64Max, true}.Count(kInt64Max) == 0);
  EXPECT(Windowing{1, kInt64Max, 1, false}.Count(kInt64Max) == 1);

  for (int64_t size : {int64_t{1}, kInt64Max}) {
    Stream stream({size, kInt64Max, kInt64Max, false});
    for (int run = 0; run < 2; ++run) {
      stream.Add(3);
      stream.EndRun();
    }
    stream.Drain();
    EXPECT(stream.windows == std::vector<Rows>{{0}, {3}});
  }
}

TEST(AnyOrderOfBlocksRunsAndRestoresGivesTheWindowsOfEachRun) {
  uint64_t draws = 0;
  const auto below = [&](int bound) {
    return Below(DeriveKey(0, draws++), bound);
  };
  for (const Windowing& w : Grid()) {
    Stream stream(w);
    std::vector<Rows> expected;
    for (int run = 0; run < 20; ++run) {
      const int64_t first = stream.read;
      for (int blocks = below(6); blocks > 0; --blocks) {
        stream.Add(below(8));
        if (below(4) == 0) stream.Drain();
        if (below(2) == 0) stream.SaveAndRestore();
      }
      stream.EndRun();
      for (const Rows& rows : Expected(w, first, stream.read)) {
        expected.push_back(rows);
      }
    }
    stream.Drain();
    EXPECT(stream.windows == expected);
  }
}

TEST(RowsBetweenWindowsAreNotStored) {
  Stream stream({2, 100, 1, true});
  stream.Add(201);
  EXPECT(stream.stored == Rows{0, 1, 100, 101, 200});
}

TEST(ImpossibleStatesAreRefused) {
  WindowQueue queue({3, 2, 1, true});
  EXPECT(queue.Restore({0, 3, 3, 4, 0}));
  for (const Rows& state : std::vector<Rows>{{},
                                             {0, 4},
                                             {1, 4, 0},
                                             {0, -1, 0},
                                             {0, 4, 2},
                                             {0, 4, -1},
                                             {0, 2, 2, 4, 0},
                                             {0, 5, 3, 6, 0}}) {
    EXPECT(!queue.Restore(state));
    EXPECT(queue.ready() == 1);
  }
}

TEST(TooManyRowsAreAnError) {
  WindowQueue queue({1, 1, 1, true});
  const auto add = [&] { queue.Add(kInt64Max, [](int64_t, int64_t) {}); };
  add();
  EXPECT(testing::Contains(testing::ErrorOf(add), "2**63 rows"));
}

}  // namespace
}  // namespace tfdata_ext
