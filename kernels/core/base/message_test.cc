#include "kernels/core/base/message.h"

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

using testing::Contains;
using testing::ErrorOf;

constexpr std::string_view kEncoded =
    "d4:name2:ab5:sizesli-1ei7ee4:sided1:xi1eee";

TEST(FieldsAreReadByName) {
  const Message message = Message::Parse(kEncoded);
  EXPECT(message["name"].Text() == "ab");
  EXPECT(message.Integers("sizes") == std::vector<int64_t>{-1, 7});
  EXPECT(!message.Flag("other") && message.List("other").empty());
  EXPECT(Contains(ErrorOf([&] { message["other"]; }), "lacks \"other\""));
  EXPECT(Contains(ErrorOf([&] { message["name"].Integer(); }), "has bytes"));
}

TEST(AFieldThatNothingReadsIsRefusedAtAnyDepth) {
  const Message message = Message::Parse(kEncoded);
  message["name"], message["sizes"], message["side"];
  EXPECT(Contains(ErrorOf([&] { message.CheckAllRead(); }), "has \"x\""));
  message["side"]["x"];
  message.CheckAllRead();
}

TEST(WhatIsCutOrTooDeepIsRefused) {
  for (size_t size = 0; size < kEncoded.size(); ++size) {
    EXPECT(Contains(ErrorOf([&] { Message::Parse(kEncoded.substr(0, size)); }),
                    "damaged"));
  }
  for (const char* encoded : {"i1ei2e", "-1:a", "i99999999999999999999e"})
    EXPECT(Contains(ErrorOf([&] { Message::Parse(encoded); }), "damaged"));
  EXPECT(Contains(ErrorOf([] { Message::Parse(std::string(1 << 20, 'l')); }),
                  "too deeply"));
}

}  // namespace
}  // namespace tfdata_ext
