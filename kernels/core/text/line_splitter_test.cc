#include "kernels/core/text/line_splitter.h"

#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/text/text_testing.h"

namespace tfdata_ext::testing {
namespace {

TEST(EndsLinesAtLfCrlfAndCr) {
  for (size_t max_read : {1, 2, 3, 100}) {
    EXPECT(SplitLines("a\nb\r\nc\r\r\n\nd", max_read) ==
           Lines{"a", "b", "c", "", "", "d"});
    EXPECT(SplitLines("a\r\n", max_read) == Lines{"a"});
    EXPECT(SplitLines("", max_read).empty());
  }
}

TEST(CanKeepALoneCr) {
  for (size_t max_read : {1, 2, 3, 100}) {
    for (bool resume : {false, true}) {
      EXPECT(SplitLines("a\rb\r\nc\r\r\n\r\n\nd\r", max_read, 99, resume,
                        Newline::kLineFeed) ==
             Lines{"a\rb", "c\r", "", "", "d\r"});
    }
  }
}

TEST(CountsEndings) {
  for (size_t max_read : {1, 100}) {
    LineSplitter splitter(
        std::make_unique<StringSource>("a\r\nb\rc\nd\re\r", max_read), {},
        Newline::kAny);
    std::string_view line;
    while (splitter.Next(&line) != LineSplitter::kEnd) continue;
    EXPECT(splitter.line_feeds() == 2 && splitter.lone_crs() == 2);
    EXPECT(splitter.first_lone_cr() == 2);
  }
}

TEST(DropsOnlyALeadingByteOrderMark) {
  EXPECT(SplitLines("\ufeffx\n\ufeffy", 1) == Lines{"x", "\ufeffy"});
  EXPECT(SplitLines("\ufeff\n", 1) == Lines{""});
  EXPECT(SplitLines("\ufeff", 1).empty());
}

TEST(GoesOnAfterALongLine) {
  EXPECT(SplitLines("abc\nabcd\r\nx\nabcdefg", 2, 3) ==
         Lines{"abc", std::nullopt, "x", std::nullopt});
}

TEST(RefusesALongLineBeforeItsEnd) {
  LineSplitter splitter(
      std::make_unique<StringSource>(std::string(10000, 'a'), 10), {},
      Newline::kAny, 100);
  std::string_view line;
  EXPECT(splitter.Next(&line) == LineSplitter::kTooLong);
  EXPECT(splitter.position().offset == 110);
}

TEST(HoldsALineLongerThanItsBuffer) {
  const std::string line(300'000, 'a');
  EXPECT(SplitLines("x\n" + line + "\ny", 1 << 20) == Lines{"x", line, "y"});
}

TEST(IgnoresReadSizesAndResumesAnywhere) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    std::string bytes;
    for (uint64_t i = 0; i < seed; ++i) {
      const uint64_t draw = Below(DeriveKey(seed, i), seed % 2 ? 4 : 80);
      bytes += draw == 0 ? '\r' : draw == 1 ? '\n' : 'a';
    }
    const size_t limit = seed % 70;
    for (bool resume : {false, true}) {
      EXPECT(SplitLines(bytes, seed % 67 + 1, limit, resume) ==
             PlainLines(bytes, limit));
    }
  }
}

}  // namespace
}  // namespace tfdata_ext::testing
