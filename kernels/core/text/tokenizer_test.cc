#include "kernels/core/text/tokenizer.h"

#include "kernels/core/base/testing.h"
#include "kernels/core/text/text_testing.h"

namespace tfdata_ext::testing {
namespace {

bool IsValid(const std::string& text) {
  // The padding would complete a character that the text cuts short.
  return IsUtf8({Padded(text, '\x90').data(), text.size()});
}

TEST(SplitsAtRunsOfSpaceOrAtEachDelimiter) {
  EXPECT(SplitTokens("  a  b ", "") == Strings{"a", "b"});
  EXPECT(SplitTokens("  a  b ", " ") == Strings{"", "", "a", "", "b", ""});
  EXPECT(SplitTokens("", "").empty());
  EXPECT(SplitTokens("", ",") == Strings{""});
}

TEST(MatchesADelimiterFromTheLeftAndWithinTheLine) {
  EXPECT(SplitTokens("aaaaa", "aa") == Strings{"", "", "a"});
  EXPECT(SplitTokens("1x", "xx", 9, 'x') == Strings{"1x"});
}

TEST(FindsSeparatorsAcrossBlocks) {
  for (size_t size = 0; size < 200; ++size) {
    for (const std::string mark : {" ", "\u00a0", "\u3000", "\u200b"}) {
      const std::string line = std::string(size, 'a') + mark + "b" + mark;
      EXPECT(SplitTokens(line, "") == PlainTokens(line, ""));
      EXPECT(SplitTokens(line, mark) == PlainTokens(line, mark));
    }
    EXPECT(SplitTokens(std::string(size, ','), ",") == Strings(size + 1));
  }
}

TEST(StopsAtTheLimit) {
  std::string line;
  for (int i = 0; i < 100; ++i) line += "abcd ";
  for (size_t limit = 0; limit <= 100; ++limit) {
    EXPECT(SplitTokens(line, "", limit) == Strings(limit, "abcd"));
    EXPECT(SplitTokens(line, " ", limit) == Strings(limit, "abcd"));
  }
}

TEST(AcceptsExactlyUtf8) {
  for (int lead = 0x7f; lead <= 0xff; ++lead) {
    for (int second = 0x7f; second <= 0xc0; ++second) {
      for (const char* rest : {"", "a", "\x80", "\xbf\xbf", "\x80z"}) {
        const std::string text =
            std::string(62, 'a') + char(lead) + char(second) + rest;
        EXPECT(IsValid(text) == PlainIsUtf8(text));
      }
    }
  }
  EXPECT(IsValid("\xf4\x8f\xbf\xbf"));
  EXPECT(!IsValid("\xf4\x90\x80\x80"));
  EXPECT(!IsValid("\xed\xa0\x80"));
  EXPECT(!IsValid("caf\xe9"));
}

}  // namespace
}  // namespace tfdata_ext::testing
