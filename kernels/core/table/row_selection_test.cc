#include "kernels/core/table/row_selection.h"

#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(FlagsSelectWhatAListDoes) {
  constexpr int64_t kFirst = 5, kBits = 64 * 40, kTotal = kFirst + kBits;
  for (const int percent : {1, 50, 100}) {
    std::vector<uint64_t> words(kBits / 64);
    std::vector<int64_t> rows;
    for (int64_t bit = 0; bit < kBits; ++bit) {
      if (Scramble(bit + 1) % 100 >= percent || (600 < bit && bit < 1800))
        continue;
      words[bit / 64] |= uint64_t{1} << bit % 64;
      rows.push_back(kFirst + bit);
    }
    const int64_t count = rows.size();
    const auto listed = RowSelection::Listed(rows.data(), count, kTotal);
    const auto flagged = RowSelection::Flagged(kFirst, words.data(),
                                               words.size(), count, kTotal);
    for (int64_t item = 0; item < count; ++item)
      EXPECT(flagged.RowOf(item) == rows[item]);
    for (int64_t row = 0; row <= kTotal; ++row)
      EXPECT(flagged.ItemsBefore(row) == listed.ItemsBefore(row));
    for (const RowSelection& selection : {listed, flagged}) {
      for (int64_t item = 1; item < count; ++item)
        EXPECT(selection.PlaceAmong({1, count}, rows[item]) == item - 1);
      std::vector<int64_t> seen = {rows[0]};
      selection.ForEachRun({1, count}, [&](int64_t row, int64_t size) {
        while (size-- > 0) seen.push_back(row++);
      });
      EXPECT(seen == rows);
    }
    EXPECT(!testing::ErrorOf([&] {
              RowSelection::Flagged(kFirst, words.data(), words.size(), count,
                                    rows.back());
            }).empty());
  }
}

}  // namespace
}  // namespace tfdata_ext
