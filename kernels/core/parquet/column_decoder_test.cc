#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/parquet/decoder_testing.h"

namespace tfdata_ext {
namespace {

using namespace std::string_literals;
using testing::DecodedAs;

std::string Page(PageContents::Kind kind, int count, std::string repetitions,
                 std::string definitions, std::string values) {
  std::string page = {char(kind), char(count)};
  for (const std::string& part : {repetitions, definitions, values})
    page += char(part.size()) + part;
  return page;
}

// [["aaaa", "bbbb", "cccc"], [], ["dddd"]], of which the first spans two pages.
const std::string kLists =
    "\x08" + Page(PageContents::kDictionary, 2, "", "", "bbbbaaaa") +
    Page(PageContents::kIndices, 2, "\x03\x02", "\x04\x01", "\x01\x03\x01") +
    Page(PageContents::kPlain, 3, "\x03\x01", "\x03\x05", "ccccdddd");
// ["a string that is long", null, "ab"]
const std::string kStrings =
    "\x06" + Page(PageContents::kPlain, 3, "", "\x03\x05",
                  "\x15\0\0\0a string that is long\x02\0\0\0ab"s);

TEST(ListsAndStringsInPiecesOfAnySize) {
  for (const int step : {1, 2, 9}) {
    EXPECT(DecodedAs(kLists, step) == "aaaabbbbcccc//dddd/");
    EXPECT(DecodedAs(kStrings, step) == "a string that is longab");
  }
}

TEST(NumbersOfEveryWidthFromAnyPlace) {
  for (int width = 0; width <= 32; ++width) {
    std::vector<uint32_t> numbers(96), read(96);
    std::string bytes(1 + 12 * width, '\0');
    bytes[0] = 12 << 1 | 1;
    for (int i = 0; i < 96; ++i) {
      numbers[i] = Scramble(i) & ((uint64_t{1} << width) - 1);
      for (int bit = 0, at = i * width; bit < width; ++bit, ++at)
        bytes[1 + at / 8] |= (numbers[i] >> bit & 1) << at % 8;
    }
    for (const int skipped : {0, 3, 8, 41}) {
      HybridReader reader(bytes, width);
      reader.Read(nullptr, skipped);
      read = numbers;
      std::fill(read.begin() + skipped, read.end(), 7);
      reader.Read(&read[skipped], 96 - skipped);
      EXPECT(read == numbers);
      EXPECT(!testing::ErrorOf([&] { reader.Peek(); }).empty());
    }
  }
}

TEST(IndicesThatCountUpAreCheckedAsOthersAre) {
  const auto decoded = [](int entries, const std::string& indices) {
    std::string dictionary;
    for (int i = 0; i < entries; ++i) dictionary += std::string(4, 'A' + i);
    return DecodedAs(
        "\0"s + Page(PageContents::kDictionary, entries, "", "", dictionary) +
            Page(PageContents::kIndices, 48, "", "", "\x08\x0d" + indices),
        48);
  };
  for (int changed = 0; changed < 48; ++changed) {
    std::string indices, values;
    for (int i = 0; i < 48; ++i) {
      indices += char(i == changed ? 0 : i + 2);
      values += std::string(4, 'A' + indices.back());
    }
    EXPECT(decoded(50, indices) == values);
    EXPECT(decoded(48, indices) == "!");
  }
}

// Under the sanitizers this shows that what is not refused stays in its
// buffers.
TEST(ChangedBytesAreReadOrReported) {
  int reported = 0;
  for (uint64_t trial = 0; trial < 20'000; ++trial) {
    std::string input = trial % 2 ? kLists : kStrings;
    for (uint64_t change = 0; change <= trial % 3; ++change) {
      const uint64_t bits = DeriveKey(trial, change);
      input[Below(bits, input.size())] ^= bits & 256 ? bits : 1 << bits % 8;
    }
    testing::CheckAnyBytes(input);
    reported += testing::Contains(DecodedAs(input, 2), "!");
  }
  EXPECT(reported > 2000);
}

TEST(AHeaderGivesItsPageOrAsksForMoreBytes) {
  // Of 1,000 indices in 300 bytes, with a minimum among its statistics.
  const std::string header =
      "\x15\x00\x15\x02\x15\xd8\x04\x2c\x15\xd0\x0f\x15\x10\x15\x06\x15\x06"
      "\x1c\x18\x02xy\x00\x00\x00"s;
  const auto page = PageHeader::Parse(header + "the values");
  EXPECT(page->kind == PageHeader::kData && page->uses_dictionary);
  EXPECT(page->values == 1000 && page->size == header.size() + 300);
  for (size_t size = 0; size < header.size(); ++size)
    EXPECT(!PageHeader::Parse(header.substr(0, size)));
}

}  // namespace
}  // namespace tfdata_ext
