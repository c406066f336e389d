#include "kernels/core/table/list_rows.h"

#include <algorithm>
#include <map>

#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/table/load_schedule.h"

namespace tfdata_ext {
namespace {

TEST(MembersBecomeFewRuns) {
  const int64_t starts[] = {0, 3, 5};
  const int32_t members[] = {0, 1, 4, 2, 3};
  const ListRows lists(starts, 2, members, 5);
  std::vector<Span> rows;
  lists.AppendRows(lists.PlacesOf({0, 2}), &rows);
  EXPECT(rows == std::vector<Span>{{0, 2}, {4, 5}, {2, 4}});
  EXPECT(lists.BegunBefore(3) == 1 && lists.BegunBefore(4) == 2);
  EXPECT(lists.EndedBefore(4) == 1 && lists.EndedBefore(5) == 2);
}

TEST(ListsMustFitTheirRows) {
  const int64_t starts[] = {0, 2, 2};
  const int32_t members[] = {0, 2};
  const auto fault = [&](int64_t count, const int32_t* own, int64_t rows) {
    return testing::ErrorOf([&] { ListRows(starts, count, own, rows); });
  };
  EXPECT(fault(1, nullptr, 2).empty());
  EXPECT(testing::Contains(fault(2, nullptr, 2), "must rise"));
  EXPECT(testing::Contains(fault(1, nullptr, 3), "must rise"));
  EXPECT(testing::Contains(fault(1, members, 2), "below 2"));
}

TEST(EachSampleIsAsLikely) {
  RowSampler sampler;
  std::vector<int64_t> offsets;
  std::map<std::vector<int64_t>, int> counts;
  for (uint64_t key = 0; key < 20000; ++key) {
    sampler.Draw(6, 3, key, &offsets);
    ++counts[offsets];
  }
  EXPECT(counts.size() == 20);
  for (const auto& [sample, count] : counts)
    EXPECT(880 < count && count < 1120);
}

// Nearly every block begins with the end of a list, which comes at another time
// than the block's own lists.
TEST(AShuffleOfListsHoldsLittleMoreThanItsBuffer) {
  constexpr int64_t kRows = 2'000'000, kRowBytes = 256, kBuffer = 32 << 20;
  std::vector<int64_t> starts = {0};
  while (starts.back() < kRows) {
    starts.push_back(std::min<int64_t>(
        starts.back() + 5 + Scramble(starts.size()) % 196, kRows));
  }
  const ListRows lists(starts.data(), starts.size() - 1, nullptr, kRows);
  const Lanes lanes = {16, 0, 16, lists.count()};
  for (const int64_t block_rows : {1000, 100'000}) {
    const TableIndex index(
        {size_t(kRows / block_rows),
         {block_rows, block_rows * kRowBytes, true, 103 * kRowBytes}},
        RowSelection::Range(0, kRows, kRows),
        {false, true, kBuffer, lanes, false, &lists});
    const EpochOrder order(index.dealt_segments(), lanes, kBuffer, 7);
    int64_t held = 0, most = 0, loaded = 0;
    Workers none;
    BlockCache cache(
        [&](int64_t slice) {
          const int64_t bytes = index.slice(slice).bytes;
          most = std::max(most, held += bytes);
          loaded += bytes;
          return std::shared_ptr<const Block>(
              new Block, [&held, bytes](const Block* block) {
                held -= bytes;
                delete block;
              });
        },
        &none);
    LoadSchedule schedule(index, order);
    for (int64_t position = 0; position < lists.count(); ++position) {
      const Span now = {position, position + 1};
      EXPECT(schedule.Update(now, lists.count(), 0, cache) > position);
      std::vector<Span> dealt;
      order.AppendItems(now, &dealt);
      const Span rows = lists.PlacesOf(dealt[0]);
      for (int64_t slice = index.SliceAt(rows.begin);
           slice <= index.SliceAt(rows.end - 1); ++slice)
        cache.Get(slice);
    }
    EXPECT(most < 2 * kBuffer && loaded == kRows * kRowBytes);
  }
}

}  // namespace
}  // namespace tfdata_ext
