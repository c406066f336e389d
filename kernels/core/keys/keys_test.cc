#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "kernels/core/base/stop_scope.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/keys/encoded_rows.h"
#include "kernels/core/keys/groups.h"
#include "kernels/core/keys/key_numbers.h"
#include "kernels/core/keys/time_search.h"

namespace tfdata_ext {
namespace {

using Numbers = std::vector<int32_t>;
constexpr bool kNoNulls[8] = {};

Numbers Added(KeyNumbers& keys, const std::vector<KeyColumn>& key, int rows) {
  Numbers numbers(rows);
  keys.Add(key, rows, numbers.data());
  return numbers;
}

Numbers Found(KeyNumbers& keys, const std::vector<KeyColumn>& key, int rows) {
  Numbers numbers(rows);
  keys.Find(key, rows, numbers.data());
  return numbers;
}

TEST(NumbersMatchByValueInAnyType) {
  KeyNumbers keys;
  const int64_t whole[] = {7, -1, 7, 0, (int64_t{1} << 53) + 1, 9};
  const bool is_null[] = {false, false, false, false, false, true};
  EXPECT(Added(keys, {{KeyColumn::kSigned, whole, is_null}}, 6) ==
         Numbers{0, 1, 0, 2, 3, -1});
  const double real[] = {7, 7.5, -0.0, 0x1p53, 9};
  EXPECT(Found(keys, {{KeyColumn::kReal, real, kNoNulls}}, 5) ==
         Numbers{0, -1, 2, -1, -1});
  const uint64_t large[] = {7, ~uint64_t{0}};
  EXPECT(Found(keys, {{KeyColumn::kUnsigned, large, kNoNulls}}, 2) ==
         Numbers{0, -1});
}

TEST(TimesMatchInAnyUnit) {
  KeyNumbers keys;
  const int64_t seconds[] = {-1, 253402300799},
                millis[] = {253402300799000, -1000, -999};
  const KeyColumn coarse = {KeyColumn::kSigned, seconds, kNoNulls, 1000000000},
                  fine = {KeyColumn::kSigned, millis, kNoNulls, 1000000};
  Added(keys, {coarse}, 2);
  EXPECT(Found(keys, {fine}, 3) == Numbers{1, 0, -1});
  EXPECT(ShownValue(coarse, 1) == "9999-12-31 23:59:59");
  EXPECT(ShownValue(fine, 2) == "1969-12-31 23:59:59.001000000");
}

TEST(PartsOfAKeyDoNotRunTogether) {
  KeyNumbers keys;
  const std::string_view first[] = {"ab", "a", "ab", ""},
                         second[] = {"c", "bc", "c", "abc"};
  EXPECT(Added(keys,
               {{KeyColumn::kText, first, kNoNulls},
                {KeyColumn::kText, second, kNoNulls}},
               4) == Numbers{0, 1, 0, 2});
}

TEST(GroupsEqualAStableSort) {
  std::mt19937 random(1);
  for (const auto& [count, key_count] :
       {std::pair{0, 0}, {500, 40}, {2'200'000, 1}}) {
    Numbers keys(count), expected;
    std::vector<int64_t> times(count);
    for (int row = 0; row < count; ++row) {
      keys[row] = int(random() % (key_count + 1)) - 1;
      times[row] = int(random() % 9) - 4;
      if (keys[row] >= 0) expected.push_back(row);
    }
    std::stable_sort(expected.begin(), expected.end(), [&](int a, int b) {
      return std::pair(keys[a], times[a]) < std::pair(keys[b], times[b]);
    });
    const Groups groups =
        GroupRows(keys.data(), times.data(), count, key_count);
    EXPECT(groups.size() == int64_t(expected.size()));
    for (int place = 0; place < groups.size(); ++place) {
      const int row = expected[place];
      EXPECT(groups.rows[place] == row && groups.times[place] == times[row]);
      EXPECT(groups.starts[keys[row]] <= place &&
             place < groups.starts[keys[row] + 1]);
    }
  }
}

TEST(GroupingCanBeStopped) {
  const StopScope stop([] { return true; });
  const int32_t key = 0;
  EXPECT(testing::Contains(
      testing::ErrorOf([&] { GroupRows(&key, nullptr, 1, 1); }), "cancelled"));
}

TEST(OrderedBitsSortAsFloatsDo) {
  const double infinity = std::numeric_limits<double>::infinity();
  const double rising[] = {-infinity, -2.5, -1e-300, 0, 1e-300, 3, infinity};
  for (int i = 1; i < 7; ++i) {
    EXPECT(OrderedBits(rising[i - 1]) < OrderedBits(rising[i]));
    EXPECT(FromOrderedBits(OrderedBits(rising[i - 1])) == rising[i - 1]);
  }
  EXPECT(OrderedBits(-0.0) == OrderedBits(0.0));
}

TEST(TheSearchEqualsAScan) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 400; ++trial) {
    TimeSearch search;
    search.size = 1 + random() % 6;
    search.is_inclusive = random() % 2;
    search.is_real = trial % 4 == 3;
    search.row_tick = trial % 4 == 1 ? 3 : 1;
    search.event_tick = trial % 4 == 2 ? 3 : 1;
    const auto coded = [&](int time) {
      return search.is_real ? OrderedBits(time) : time;
    };
    const int max_age = random() % 2 ? random() % 8 : 1000;
    if (max_age < 1000) search.max_age = coded(max_age);

    const int count = random() % 150;
    Numbers keys(count), plain(count);
    std::vector<int64_t> times(count);
    for (int row = 0; row < count; ++row) {
      keys[row] = int(random() % 5) - 1;
      times[row] = coded(plain[row] = int(random() % 21) - 10);
    }
    const Groups events = GroupRows(keys.data(), times.data(), count, 4);
    std::vector<PlaceRange> found(count);
    search.Find(events, keys.data(), times.data(), count, found.data());
    for (int row = 0; row < count; ++row) {
      Numbers expected;
      for (int place = 0; place < events.size(); ++place) {
        const int event = events.rows[place];
        const int age =
            plain[row] * search.row_tick - plain[event] * search.event_tick;
        EXPECT(search.Age(times[row], times[event]) == age);
        if (keys[event] == keys[row] && age >= !search.is_inclusive &&
            age <= max_age)
          expected.push_back(place);
      }
      EXPECT(found[row].size() ==
             std::min<int64_t>(expected.size(), search.size));
      EXPECT(expected.empty() || found[row].end == expected.back() + 1);
    }
  }
}

TEST(TheSearchHoldsAtTheEndsOfInt64) {
  const int32_t keys[] = {0, 0};
  const int64_t times[] = {INT64_MIN, INT64_MAX};
  const Groups events = GroupRows(keys, times, 2, 1);
  PlaceRange found[2];
  TimeSearch search;
  search.size = 5;
  search.Find(events, keys, times, 2, found);
  EXPECT(found[0].size() == 0 && found[1].size() == 1);
  search.row_tick = 1000;
  search.Find(events, keys, times, 2, found);
  EXPECT(found[0].size() == 0 && found[1].size() == 2);
}

TEST(EncodedRowsArePutAndTakenByPlace) {
  EncodedRows rows(3, 2, "-+");
  const int32_t places[] = {2, -1, 0, 1}, taken[] = {1, 4, 2};
  rows.Put(places, 4, "aabbccdd");
  std::string out(6, ' ');
  rows.Take(taken, 3, out.data());
  EXPECT(out == "dd-+aa");
  const PlaceRange ranges[] = {{1, 3}, {0, 0}};
  out.resize(12);
  rows.TakeRanges(ranges, 2, 3, out.data());
  EXPECT(out == "ddaa-+-+-+-+");
}

}  // namespace
}  // namespace tfdata_ext
