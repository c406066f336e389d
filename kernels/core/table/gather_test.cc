#include "kernels/core/table/gather.h"

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

using testing::Contains;
using testing::ErrorOf;
using Values = std::vector<int64_t>;

const std::string kFile = "lists.arrow";

std::string BytesOf(int64_t value) {
  return std::string(reinterpret_cast<char*>(&value), sizeof(value));
}

// [[1], [], [2, null, 4], null], from row 100 of its file.
Chunk Lists() {
  static constexpr int32_t kOffsets[] = {0, 1, 1, 4, 4};
  static constexpr int16_t kValues[] = {1, 2, 3, 4};
  static constexpr uint8_t kListValidity = 0b0111, kValueValidity = 0b1011;
  Chunk chunk = {std::vector<Node>(2), {0}, &kFile, 100, 4};
  chunk.nodes[0] = {&kListValidity,
                    reinterpret_cast<const uint8_t*>(kOffsets),
                    0,
                    1,
                    Node::kList,
                    DType::kInt32};
  chunk.nodes[1] = {&kValueValidity,
                    reinterpret_cast<const uint8_t*>(kValues),
                    0,
                    1,
                    Node::kNumbers,
                    DType::kInt16};
  return chunk;
}

Leaf ListLeaf(int64_t size = Dimension::kFree) {
  Leaf leaf = {"ids", {"ids"}, {{size}}, DType::kInt64};
  leaf.fill = BytesOf(-1);
  return leaf;
}

Values Read(Gather& gather, const Leaf& leaf, const std::vector<RowRun>& rows) {
  leaf.Validate();
  gather.Measure(leaf, 0, rows);
  int64_t size = 1;
  for (int64_t extent : gather.shape()) size *= extent;
  Values values(size);
  gather.Write(values.data());
  return values;
}

TEST(RaggedRowsComeInTheOrderAsked) {
  const Chunk chunk = Lists();
  const Leaf leaf = ListLeaf();
  Gather gather;
  EXPECT(Read(gather, leaf, {{&chunk, 2, 2}, {&chunk, 0, 2}}) ==
         Values{2, -1, 4, 1});
  EXPECT(gather.ragged_rank() == 1 &&
         gather.splits(0) == Values{0, 3, 3, 4, 4});
}

TEST(PaddingAndTruncationFillTheShape) {
  const Chunk chunk = Lists();
  Leaf leaf = ListLeaf(2);
  leaf.is_dense = leaf.truncates = true;
  leaf.pad = BytesOf(9);
  Gather gather;
  EXPECT(Read(gather, leaf, {{&chunk, 0, 4}}) ==
         Values{1, 9, 9, 9, 2, -1, 9, 9});
  EXPECT(gather.shape() == Values{4, 2});
}

TEST(AFaultNamesTheFirstBadRow) {
  const Chunk chunk = Lists();
  Leaf leaf = ListLeaf();
  leaf.fill.reset();
  Gather gather;
  EXPECT(Contains(ErrorOf([&] { Read(gather, leaf, {{&chunk, 0, 4}}); }),
                  "lists.arrow: column \"ids\" is null at row 102."));
}

TEST(ATensorPastTheLimitIsRefusedBeforeItIsMade) {
  const Chunk chunk = Lists();
  Gather gather;
  EXPECT(Contains(
      ErrorOf([&] { Read(gather, ListLeaf(kInt64Max), {{&chunk, 3, 1}}); }),
      "over the limit"));
}

}  // namespace
}  // namespace tfdata_ext
