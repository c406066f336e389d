#include "kernels/core/table/ids.h"

#include <thread>

#include "kernels/core/base/limits.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/table/tally.h"

namespace tfdata_ext {
namespace {

using testing::Contains;
using testing::ErrorOf;
using Strings = std::vector<std::string>;

std::string Packed(const Strings& values) {
  std::vector<uint32_t> sizes = {static_cast<uint32_t>(values.size())};
  std::string text;
  for (const std::string& value : values) {
    sizes.push_back(value.size());
    text += value;
  }
  return std::string(reinterpret_cast<char*>(sizes.data()), 4 * sizes.size()) +
         text;
}

// A dictionary of the 300 strings "", "x", "xx" and so on, whose row i has the
// entry i * 7 % 300.
struct Dictionary {
  static constexpr int kEntries = 300, kRows = 1000;

  Dictionary() : offsets(1), ids(kEntries) {
    for (int i = 0; i < kEntries; ++i) offsets.push_back(offsets.back() + i);
    text.assign(offsets.back(), 'x');
    for (int i = 0; i < kRows; ++i) indices.push_back(i * 7 % kEntries);
    nodes[0].kind = Node::kDictionary;
    nodes[0].data = reinterpret_cast<const uint8_t*>(indices.data());
    nodes[0].width = kEntries;
    nodes[1].kind = Node::kBytes;
    nodes[1].data = reinterpret_cast<const uint8_t*>(offsets.data());
    nodes[1].extra = text.data();
    nodes[1].ids = ids.data();
  }

  std::vector<int64_t> indices, offsets, ids;
  std::vector<uint8_t> text;
  Node nodes[2];
};

TEST(ThreadsShareTheIdsOfADictionary) {
  Strings even;
  for (int size = 0; size < Dictionary::kEntries; size += 2)
    even.emplace_back(size, 'x');
  Leaf leaf = {"c", {"c"}, {}, DType::kInt16};
  leaf.coding = {std::make_shared<StringIndex>(UnpackValues(Packed(even))), 5,
                 [](const char*, size_t size) -> uint64_t { return size; }};
  leaf.Validate();

  const Dictionary column;
  const ValueRun run = {column.nodes, 0, Dictionary::kRows};
  std::vector<int16_t> out(2 * run.count);
  std::thread other([&] { WriteIds(leaf, &run, 1, &out[1], 2); });
  WriteIds(leaf, &run, 1, &out[0], 2);
  other.join();
  for (size_t i = 0; i < out.size(); ++i) {
    const int64_t size = column.indices[i / 2];
    EXPECT(out[i] == (size % 2 ? 1 + size % 5 : 6 + size / 2));
    EXPECT(column.ids[size] == out[i] + 1);
  }
}

TEST(ValuesThatDoNotAddUpAreRefused) {
  const std::string packed = Packed({"a", "", "bc"});
  EXPECT(UnpackValues(packed).Find("bc") == 2);
  for (size_t size = 0; size < packed.size(); ++size) {
    EXPECT(Contains(ErrorOf([&] { UnpackValues(packed.substr(0, size)); }),
                    "add up"));
  }
  EXPECT(Contains(ErrorOf([&] { UnpackValues(packed + "d"); }), "add up"));
  EXPECT(
      Contains(ErrorOf([] { UnpackValues(Packed({"a", "a"})); }), "repeats"));
}

TEST(ShortAndLongRunsOfADictionaryCountAlike) {
  const Dictionary column;
  ValueCounter whole, by_row;
  whole.Add(Tally(
      Leaf(),
      {{column.nodes, 0, 400}, {column.nodes, 400, 600}, {nullptr, 0, 9}}));
  for (int row = 0; row < Dictionary::kRows; ++row)
    by_row.Add(Tally(Leaf(), {{column.nodes, row, 1}}));

  // The entries of the first 100 rows come four times, and the others three.
  std::vector<int64_t> expected(&column.indices[0], &column.indices[100]);
  std::sort(expected.begin(), expected.end());
  for (const ValueCounter* counter : {&whole, &by_row}) {
    std::vector<int64_t> sizes;
    for (const uint32_t id : counter->Ranked(4, kInt64Max, false))
      sizes.push_back(counter->values().token(id).size());
    EXPECT(sizes == expected && counter->values().size() == 300);
  }
}

}  // namespace
}  // namespace tfdata_ext
