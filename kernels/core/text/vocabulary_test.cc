#include "kernels/core/text/vocabulary.h"

#include "kernels/core/base/testing.h"

namespace tfdata_ext::testing {
namespace {

using Ranking = std::vector<std::pair<std::string_view, int64_t>>;

TEST(KeepsIdsWhileItGrows) {
  const auto token = [](int i) {
    return std::string(i % 20, '-') + std::to_string(i);
  };
  Vocabulary vocabulary;
  for (int i = 0; i < 5000; ++i) EXPECT(vocabulary.Add(token(i)) == i);
  for (int i = 0; i < 5000; ++i) {
    EXPECT(vocabulary.Find(token(i)) == i && vocabulary.Add(token(i)) == i);
    EXPECT(vocabulary.token(i) == token(i));
    EXPECT(vocabulary.Find(token(i + 5000)) == kUnknownId);
  }
}

TEST(TellsRunsOfZeroBytesApart) {
  Vocabulary vocabulary;
  for (int size = 0; size < 30; ++size) {
    EXPECT(vocabulary.Add(std::string(size, '\0')) == size);
  }
}

TEST(RanksByCountAndThenByUnsignedBytes) {
  TokenCounter counter;
  for (const char* token : {"\u00e9", "b", "z", "a", "z"}) counter.Count(token);
  EXPECT(counter.Ranked(1, 9) ==
         Ranking{{"z", 2}, {"a", 1}, {"b", 1}, {"\u00e9", 1}});
  EXPECT(counter.Ranked(1, 2) == Ranking{{"z", 2}, {"a", 1}});
  EXPECT(counter.Ranked(2, 9) == Ranking{{"z", 2}});
}

}  // namespace
}  // namespace tfdata_ext::testing
