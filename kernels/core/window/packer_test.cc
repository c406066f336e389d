#include "kernels/core/window/packer.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

// Tokens are the numbers 0, 1, 2, ..., and a segment's place is its first.
using NumberPacker = Packer<int64_t>;
using Tokens = std::vector<int64_t>;

std::vector<Tokens> Expected(const Packing& packing, const Tokens& lengths) {
  std::vector<Tokens> sent, open;
  int64_t token = 0;
  for (int64_t length : lengths) {
    for (int64_t step = packing.split ? 1 : length; length > 0;
         length -= step) {
      auto row = std::find_if(open.begin(), open.end(), [&](const Tokens& own) {
        return own.size() + step <= packing.length;
      });
      if (row == open.end()) {
        if (open.size() == (packing.split ? 1 : packing.open_rows)) {
          const auto fullest = std::max_element(
              open.begin(), open.end(),
              [](auto& a, auto& b) { return a.size() < b.size(); });
          sent.push_back(*fullest);
          open.erase(fullest);
        }
        row = open.emplace(open.end());
      }
      for (int64_t i = 0; i < step; ++i) row->push_back(token++);
    }
  }
  sent.insert(sent.end(), open.begin(), open.end());
  return sent;
}

void Drain(NumberPacker& packer, std::vector<Tokens>& rows) {
  for (const NumberPacker::Row& row : packer.ready()) {
    Tokens& tokens = rows.emplace_back();
    for (const auto& [first, length] : row.segments) {
      for (int64_t i = 0; i < length; ++i) tokens.push_back(first + i);
    }
  }
  packer.Pop(packer.ready().size());
}

NumberPacker Restored(const Packing& packing, const NumberPacker& packer) {
  std::vector<NumberPacker::Row> rows;
  for (const NumberPacker::Row* row : packer.Rows()) rows.push_back(*row);
  NumberPacker restored(packing);
  EXPECT(restored.Restore(rows, packer.ready().size()));
  return restored;
}

TEST(AnyOrderOfDrainsAndRestoresGivesTheRowsOfTheDefinition) {
  uint64_t draws = 0;
  const auto below = [&](int64_t bound) -> int64_t {
    return Below(DeriveKey(0, draws++), bound);
  };
  for (int trial = 0; trial < 600; ++trial) {
    const Packing packing = {1 + below(20), below(2) == 0, 1 + below(9)};
    Tokens lengths(below(120));
    NumberPacker packer(packing);
    std::vector<Tokens> rows;
    int64_t token = 0;
    for (int64_t& length : lengths) {
      length = 1 + below(packing.split ? 50 : packing.length);
      for (const int64_t stop = token + length; token < stop;) {
        token += packer.Add(token, stop - token);
        if (below(4) == 0) Drain(packer, rows);
        if (below(30) == 0) packer = Restored(packing, packer);
      }
    }
    packer.Finish();
    packer = Restored(packing, packer);
    Drain(packer, rows);
    EXPECT(rows == Expected(packing, lengths));
  }
}

TEST(SegmentsAndPositionsAreNumberedAndPaddingIsZero) {
  NumberPacker::Row row;
  row.Append({0, 2});
  row.Append({2, 3});
  std::vector<int32_t> segment_ids(7, -1), positions(7, -1);
  row.Number(6, segment_ids.data(), positions.data());
  EXPECT(segment_ids == std::vector<int32_t>{1, 1, 2, 2, 2, 0, -1});
  EXPECT(positions == std::vector<int32_t>{0, 1, 0, 1, 2, 0, -1});
}

TEST(AnyNumberOfRowsCanBeOpen) {
  constexpr int64_t kRows = 100'000;
  NumberPacker packer({10, false, kInt64Max});
  for (int64_t length : {6, 4}) {
    for (int64_t i = 0; i < kRows; ++i) packer.Add(i, length);
  }
  EXPECT(packer.ready().empty());
  packer.Finish();
  EXPECT(packer.ready().size() == kRows);
  EXPECT(packer.ready().back().segments.at(1).place == kRows - 1);
}

TEST(ImpossibleStatesAreRefused) {
  const auto restores = [](bool split, const Tokens& lengths, int64_t ready) {
    std::vector<NumberPacker::Row> rows(lengths.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i].Append({0, lengths[i]});
    return NumberPacker({4, split, 2}).Restore(rows, ready);
  };
  EXPECT(restores(true, {4, 3}, 1) && restores(false, {2, 4, 1}, 1));
  EXPECT(!restores(true, {4}, 0) && !restores(true, {1, 1}, 0));
  EXPECT(!restores(false, {5}, 1) && !restores(false, {0}, 0));
  EXPECT(!restores(false, {1, 1, 1}, 0) && !restores(false, {1}, 2));
}

}  // namespace
}  // namespace tfdata_ext
