#include "kernels/ops/table/table_items.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <utility>

#include "kernels/arrow/table/decode_pool.h"
#include "kernels/core/table/kept_slices.h"
#include "kernels/core/table/load_schedule.h"
#include "kernels/core/table/row_finder.h"
#include "kernels/ops/table/joiner.h"
#include "kernels/ops/table/list_plan.h"
#include "kernels/ops/table/list_reader.h"
#include "kernels/ops/table/row_converter.h"

namespace tfdata_ext {
namespace {

// A request to a store takes tens of milliseconds, and no core.
constexpr int kRequestsInFlight = 8;
// A longer load shows that the line, and not the delay, sets the pace.
constexpr std::chrono::milliseconds kQuickLoad{750};
// A smaller table stays in the cache, so that any order of its rows is fast.
constexpr int64_t kMinStagedTableBytes = 16 << 20;
// At one row in this many, most cache lines of a column are still not needed,
// but each page is visited for many rows.
constexpr int64_t kRowsPerStagedRow = 20;

// The share of the buffer that threads may take while they decode ranges.
constexpr double kDecodingShare = 0.4;
constexpr int64_t kMinFetchedAheadBytes = 192 << 20;

// What one epoch leaves for the next.
struct Lasting {
  // Kept slices outlive the reader, which has released all else.
  ~Lasting() {
    if (slices.Clear()) ReleaseDecodeMemory();
  }

  PageStarts page_starts;
  // Kept slices point into these, and a graph rewrite replaces the dataset.
  std::once_flag files_once;
  std::vector<FileInfo> files;
  KeptSlices slices;
  std::atomic<int64_t> quick_loads_in_a_row = 0;
};

RowLayout LayoutOf(const TableView& table) {
  std::vector<RowLayout::Output> outputs;
  for (const auto& output : table.plan.outputs) {
    const bool packs = !table.lists || table.lists->Packs(outputs.size());
    outputs.push_back({output.first_leaf, packs ? output.leaf_count : 0});
  }
  return RowLayout(table.plan.leaves, outputs);
}

std::vector<BlockCache::Wanted> AllSlices(const TableIndex& index) {
  std::vector<BlockCache::Wanted> wanted;
  for (int64_t slice = 0; slice < index.slice_count(); ++slice) {
    if (index.slice(slice).items.size() == 0) continue;
    const bool follows =
        !wanted.empty() &&
        index.slice(wanted.back().block).block == index.slice(slice).block;
    wanted.push_back({slice, follows});
  }
  return wanted;
}

class RowReader : public ItemReader {
 public:
  RowReader(const TableView& table, const RowLayout& layout, BlockCache& cache,
            bool stages)
      : stages_(stages),
        finder_(table.index, layout, cache),
        converter_(table.plan, layout) {
    if (table.related) joiner_.emplace(*table.related);
  }

  void Expect(const std::vector<std::vector<Span>>& batches) override {
    stages_ && !batches.empty() ? finder_.Stage(batches) : finder_.Unstage();
  }

  void Clear() override { finder_.Clear(); }

  int64_t Add(const std::vector<Span>& items,
              std::set<int64_t>* damaged) override {
    return finder_.Add(items, damaged);
  }

  void Confirm(std::set<int64_t>* damaged) override {
    finder_.Confirm(damaged);
  }

  std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                               bool as_batch) override {
    if (!joiner_) return converter_.Convert(finder_, allocator, as_batch);
    return joiner_->Join(converter_.Convert(finder_, allocator, true),
                         allocator, as_batch);
  }

 private:
  const bool stages_;
  RowFinder finder_;
  RowConverter converter_;
  std::optional<Joiner> joiner_;
};

class TableItems : public ItemSource {
 public:
  TableItems(const TableView& table, Workers* workers)
      : table_(table),
        layout_(LayoutOf(table)),
        is_remote_(std::any_of(
            table.files.begin(), table.files.end(),
            [](const FileInfo& file) { return IsRemote(file.path); })),
        lasting_(table.state.Remembered<Lasting>(table.signature)),
        fetched_(std::max(table.index.reading().buffer_bytes / 4 * 3,
                          kMinFetchedAheadBytes)),
        blocks_(BlockReader::Make(LastingFiles(), table.plan.leaves,
                                  table.state.table().get(),
                                  table.index.reading().is_addressable)),
        cache_([this](int64_t slice) { return Load(slice); }, workers,
               /*helps=*/!is_remote_) {}

  void BeginEpoch(uint64_t key) override { epoch_key_ = key; }

  std::unique_ptr<ItemReader> MakeReader() override {
    if (table_.lists)
      return MakeListReader(table_, layout_, cache_, epoch_key_);
    // Single rows are converted faster many at a time.
    const bool stages =
        items_to_expect() > 0 ||
        (!table_.is_batched && layout_.leaf_count() > 1 && !packs_blocks());
    return std::make_unique<RowReader>(table_, layout_, cache_, stages);
  }

  int64_t Anticipate(const EpochOrder& order, Span now, int64_t horizon,
                     int threads) override {
    if (table_.index.is_one_segment()) return horizon;
    if (is_loaded()) {
      if (!std::exchange(wants_all_, true))
        cache_.Want(AllSlices(table_.index));
      return horizon;
    }
    if (!schedule_) schedule_.emplace(table_.index, order);
    return schedule_->Update(now, horizon, BlocksAhead(threads), cache_);
  }

  void ForgetPassingFaults() override { cache_.ForgetPassingFaults(); }

  int waiting_threads() const override {
    if (!is_remote_) return 0;
    // In order, the schedule bounds the loads. The other threads are for the
    // batches that wait for them.
    return table_.index.has_ranges() ? kRequestsInFlight
                                     : 2 * kRequestsInFlight;
  }

  int thread_limit() const override {
    constexpr double kAlwaysRoom = 32 << 20, kMany = 1024;
    const TableIndex& index = table_.index;
    if (!index.has_ranges()) return kMany;
    const double room =
        std::max(kDecodingShare * index.reading().buffer_bytes, kAlwaysRoom);
    return std::clamp(room / (index.decoding_bytes() + 1.0) - 1, 1.0, kMany);
  }

  int64_t items_to_expect() const override {
    const int64_t rows = table_.index.row_count();
    const bool gains =
        !table_.lists && table_.index.is_one_segment() &&
        layout_.leaf_count() > 1 &&
        SaturatingMultiply(rows, layout_.row_bytes()) > kMinStagedTableBytes;
    return gains ? rows / kRowsPerStagedRow : 0;
  }

 private:
  // Requests that start together share the line, and the first would be late.
  // So there are few at first, unless the line has shown that it has room.
  int BlocksAhead(int threads) const {
    if (!is_remote_) return threads;
    return std::min<int64_t>(
        std::max<int64_t>(loads_, 2 * lasting_.quick_loads_in_a_row),
        std::max(threads, kRequestsInFlight));
  }

  // Whether lists take their rows from anywhere.
  bool is_loaded() const {
    return table_.lists && !table_.lists->rows().is_adjacent();
  }

  bool packs_blocks() const {
    return (table_.shuffles || is_loaded()) && !table_.index.is_one_segment() &&
           layout_.leaf_count() > 0;
  }

  const std::vector<FileInfo>& LastingFiles() {
    if (!table_.index.reading().keeps) return table_.files;
    std::call_once(lasting_.files_once, [&] { lasting_.files = table_.files; });
    return lasting_.files;
  }

  void CheckUnchanged(const FileInfo& file) {
    if (file.format != FileInfo::kMemory)
      table_.state.files().CheckUnchanged(file.path);
  }

  std::shared_ptr<const Block> Load(int64_t slice) {
    const BlockInfo& block = table_.blocks[table_.index.slice(slice).block];
    const FileInfo& file = table_.files[block.file];
    CheckUnchanged(file);
    std::shared_ptr<const Block> rows = lasting_.slices.Find(slice);
    if (rows) return rows;
    int64_t bytes = 0;
    const auto start = std::chrono::steady_clock::now();
    // A change during the read is the cause of whatever came of it.
    try {
      rows = Decode(slice, block, &bytes);
    } catch (const Error& error) {
      if (!error.is_passing()) CheckUnchanged(file);
      throw;
    }
    CheckUnchanged(file);
    ++loads_;
    if (std::chrono::steady_clock::now() - start < kQuickLoad) {
      ++lasting_.quick_loads_in_a_row;
    } else {
      lasting_.quick_loads_in_a_row = 0;
    }
    if (const TableIndex::Reading& reading = table_.index.reading();
        reading.keeps)
      lasting_.slices.Keep(slice, rows, bytes, reading.buffer_bytes);
    return rows;
  }

  std::shared_ptr<const Block> Decode(int64_t slice, const BlockInfo& block,
                                      int64_t* bytes) {
    const TableIndex& index = table_.index;
    const TableIndex::Slice& own = index.slice(slice);
    BlockReader::Request request = {index.RowsInBlock(slice)};
    const BlockReader::Packing packing = {layout_, table_.state.spare_pages()};
    // Not if casts would make the rows larger than they were counted to be.
    const double counted = index.size_of(own.block).decoded_bytes;
    if (packs_blocks() &&
        (is_loaded() || layout_.row_bytes() <= 1.1 * counted / block.rows))
      request.packing = &packing;
    if (own.is_compact) {
      const int64_t first = index.RowsOf(slice).begin - request.rows.begin;
      request.choose = [&index, first](Span rows) {
        return index.selection().OffsetsWithin(
            {first + rows.begin, first + rows.end});
      };
    }
    if (index.has_ranges()) {
      request.starts = &lasting_.page_starts;
      request.fetched = &fetched_;
      request.is_continued = own.is_continued;
    }
    if (index.reading().keeps) request.bytes = bytes;
    // Only rows that are used once, since an op may write over a batch.
    request.lends = table_.is_batched && !table_.shuffles && !table_.lists &&
                    !index.reading().keeps;
    return blocks_->Read(block, request);
  }

  const TableView table_;
  const RowLayout layout_;
  const bool is_remote_;
  Lasting& lasting_;
  FetchedAhead fetched_;
  const std::unique_ptr<BlockReader> blocks_;
  BlockCache cache_;
  std::optional<LoadSchedule> schedule_;
  bool wants_all_ = false;
  std::atomic<int64_t> loads_ = 0;
  uint64_t epoch_key_ = 0;
};

}  // namespace

std::unique_ptr<ItemSource> MakeTableItems(const TableView& table,
                                           Workers* workers) {
  return std::make_unique<TableItems>(table, workers);
}

}  // namespace tfdata_ext
