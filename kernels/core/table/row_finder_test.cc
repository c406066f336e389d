#include "kernels/core/table/row_finder.h"

#include <numeric>
#include <optional>

#include "kernels/core/base/testing.h"
#include "kernels/core/order/look_ahead.h"
#include "kernels/core/table/load_schedule.h"

namespace tfdata_ext {
namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t kBlocks = 20, kBlockRows = 500, kRows = kBlocks * kBlockRows,
                  kBatch = 50;

// An epoch of a column of row numbers, as the ops layer reads it.
Numbers ReadEpoch(TableIndex::Reading reading, int threads) {
  Numbers column(kRows), seen;
  std::iota(column.begin(), column.end(), 0);
  const std::vector<Leaf> leaves = {{"row", {"row"}, {}, DType::kInt64}};
  const RowLayout layout(leaves, {{0, 1}});
  // The sizes are such that a block is sliced, but for the released shuffle.
  const TableIndex index(std::vector<TableIndex::BlockSize>(
                             kBlocks, {kBlockRows, 64 << 20, true, 128 << 10}),
                         RowSelection::Range(0, kRows, kRows), reading);
  const EpochOrder order(
      index.segments(), reading.lanes, reading.buffer_bytes,
      reading.shuffles ? std::optional<uint64_t>(1) : std::nullopt);
  std::optional<LoadSchedule> schedule;
  if (!index.is_one_segment()) schedule.emplace(index, order);
  std::optional<Workers> workers(std::in_place);
  workers->set_limit(threads);
  BlockCache cache(
      [&](int64_t slice) {
        const Span rows = index.RowsOf(slice);
        Node node;
        node.kind = Node::kNumbers;
        node.data = reinterpret_cast<const uint8_t*>(&column[rows.begin]);
        Chunk chunk = {{node}, {0}, nullptr, rows.begin, rows.size()};
        if (slice % 2) chunk.packed = reinterpret_cast<const char*>(node.data);
        return std::make_shared<Block>(1, chunk);
      },
      &*workers);

  const auto job = [&](Span positions) {
    RowFinder finder(index, layout, cache);
    std::vector<std::vector<Span>> batches;
    for (int64_t at = positions.begin; at < positions.end; at += kBatch)
      order.AppendItems({at, at + kBatch}, &batches.emplace_back());
    if (reading.is_addressable) finder.Stage(batches);
    std::vector<Numbers> elements;
    std::set<int64_t> damaged;
    for (const std::vector<Span>& items : batches) {
      finder.Clear();
      Numbers& element = elements.emplace_back(finder.Add(items, &damaged));
      Gather gather;
      if (const char* const* packed = finder.PackedRows()) {
        char* const tensor = reinterpret_cast<char*>(element.data());
        layout.Unpack(packed, element.size(), &tensor);
      } else {
        layout.Pack(finder.rows(), gather,
                    reinterpret_cast<char*>(element.data()));
      }
    }
    return elements;
  };
  LookAhead<Numbers> ahead(&*workers, kBatch);
  for (int64_t at = 0; at < kRows; at += kBatch) {
    std::optional<Numbers> element = ahead.TakeReady();
    int64_t end = kRows;
    if (!element && schedule)
      end = schedule->Update({at, at + kBatch}, kRows, threads, cache);
    if (!element) element = ahead.Take({at, end}, {8, 2 * threads + 1}, job);
    seen.insert(seen.end(), element->begin(), element->end());
  }
  workers.reset();

  std::vector<Span> items;
  order.AppendItems({0, kRows}, &items);
  Numbers expected;
  for (const Span& span : items) {
    for (int64_t item = span.begin; item < span.end; ++item)
      expected.push_back(item);
  }
  EXPECT(seen == expected);
  return seen;
}

TEST(AnyNumberOfThreadsFindsTheRowsOfTheOrder) {
  for (const bool is_addressable : {false, true}) {
    for (const bool shuffles : {false, true}) {
      for (const int threads : {0, 1, 7}) {
        for (const Lanes lanes : {Lanes{}, {16, 0, 16, kRows}}) {
          EXPECT(
              ReadEpoch({is_addressable, shuffles, 200 << 20, lanes}, threads)
                  .size() == kRows);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tfdata_ext
