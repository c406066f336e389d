#include "kernels/ops/table/table_items.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/core/table/row_finder.h"

namespace tfdata_ext {
namespace {

// A request to a store takes tens of milliseconds, and no core.
constexpr int kRequestsInFlight = 8;
// A smaller table stays in the cache, so that any order of its rows is fast.
constexpr int64_t kMinStagedTableBytes = 16 << 20;
// At one row in this many, most cache lines of a column are still not needed,
// but each page is visited for many rows.
constexpr int64_t kRowsPerStagedRow = 20;

RowLayout LayoutOf(const ConversionPlan& plan) {
  std::vector<RowLayout::Output> outputs;
  for (const auto& output : plan.outputs)
    outputs.push_back({output.first_leaf, output.leaf_count});
  return RowLayout(plan.leaves, outputs);
}

class RowReader : public ItemReader {
 public:
  RowReader(const TableView& table, const RowLayout& layout, BlockCache& cache,
            bool stages)
      : plan_(table.plan),
        layout_(layout),
        stages_(stages),
        finder_(table.index, layout, cache),
        conversion_(table.plan),
        targets_(table.plan.outputs.size()) {}

  void Expect(const std::vector<std::vector<Span>>& batches) override {
    stages_ && !batches.empty() ? finder_.Stage(batches) : finder_.Unstage();
  }

  void Clear() override { finder_.Clear(); }

  int64_t Add(const std::vector<Span>& items,
              std::set<int64_t>* damaged) override {
    return finder_.Add(items, damaged);
  }

  std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                               bool as_batch) override {
    const char* const* packed = finder_.PackedRows();
    std::vector<tf::Tensor> tensors;
    tensors.reserve(plan_.outputs.size());
    for (const ConversionPlan::Output& output : plan_.outputs) {
      const int index = tensors.size();
      if (!packed || !layout_.HasOutput(index)) {
        tensors.push_back(conversion_.ConvertOutput(output, finder_.rows(),
                                                    allocator, as_batch));
        continue;
      }
      const int64_t sizes[] = {finder_.count(), output.leaf_count};
      const absl::Span<const int64_t> shape(sizes + !as_batch,
                                            as_batch + output.is_stack);
      tensors.push_back(
          Allocate(allocator, output.dtype, shape, plan_.max_tensor_bytes));
      targets_[index] = static_cast<char*>(tensors.back().data());
    }
    if (packed) layout_.Unpack(packed, finder_.count(), targets_.data());
    return tensors;
  }

 private:
  const ConversionPlan& plan_;
  const RowLayout& layout_;
  const bool stages_;
  RowFinder finder_;
  Conversion conversion_;
  std::vector<char*> targets_;
};

class TableItems : public ItemSource {
 public:
  TableItems(const TableView& table, Workers* workers)
      : table_(table),
        layout_(LayoutOf(table.plan)),
        is_remote_(std::any_of(
            table.files.begin(), table.files.end(),
            [](const FileInfo& file) { return IsRemote(file.path); })),
        blocks_(BlockReader::Make(table.files, table.plan.leaves,
                                  table.state.table().get())),
        cache_([this](int64_t slice) { return Load(slice); }, workers,
               /*helps=*/!is_remote_) {}

  std::unique_ptr<ItemReader> MakeReader() override {
    // Single rows are converted faster many at a time.
    const bool stages =
        items_to_expect() > 0 ||
        (!table_.is_batched && layout_.leaf_count() > 1 && !packs_blocks());
    return std::make_unique<RowReader>(table_, layout_, cache_, stages);
  }

  int64_t Anticipate(const EpochOrder& order, Span now, int64_t horizon,
                     int threads) override {
    if (table_.index.is_one_segment()) return horizon;
    std::vector<BlockCache::Wanted> wanted;
    const int64_t end = table_.index.ListWanted(
        order, now, horizon, std::max(threads, waiting_threads()), &wanted);
    const std::array<int64_t, 3> summary = {
        wanted.front().block, wanted.back().block,
        static_cast<int64_t>(wanted.size())};
    if (std::exchange(last_wanted_, summary) != summary) cache_.Want(wanted);
    return end;
  }

  void ForgetPassingFaults() override { cache_.ForgetPassingFaults(); }

  int waiting_threads() const override {
    return is_remote_ ? kRequestsInFlight : 0;
  }

  int64_t items_to_expect() const override {
    const int64_t rows = table_.index.row_count();
    const bool gains =
        table_.index.is_one_segment() && layout_.leaf_count() > 1 &&
        SaturatingMultiply(rows, layout_.row_bytes()) > kMinStagedTableBytes;
    return gains ? rows / kRowsPerStagedRow : 0;
  }

 private:
  bool packs_blocks() const {
    return table_.shuffles && !table_.index.is_one_segment() &&
           layout_.leaf_count() > 0;
  }

  std::shared_ptr<const Block> Load(int64_t slice) {
    const int64_t index = table_.index.BlockOf(slice);
    const BlockInfo& block = table_.blocks[index];
    const FileInfo& file = table_.files[block.file];
    if (file.format != FileInfo::kMemory)
      table_.state.files().CheckUnchanged(file.path);
    const BlockReader::Packing packing = {layout_, table_.state.spare_pages()};
    // Not if casts would make the pool larger than it was counted to be.
    const bool fits =
        layout_.row_bytes() <=
        table_.index.size_of(index).decoded_bytes * 1.1 / block.rows;
    const auto rows =
        blocks_->Read(block, table_.index.RowsInBlock(slice),
                      packs_blocks() && fits ? &packing : nullptr);
    // Another dataset may have found a newer version of the object meanwhile.
    if (IsRemote(file.path)) table_.state.files().CheckUnchanged(file.path);
    return rows;
  }

  const TableView table_;
  const RowLayout layout_;
  const bool is_remote_;
  const std::unique_ptr<BlockReader> blocks_;
  BlockCache cache_;
  std::array<int64_t, 3> last_wanted_ = {};
};

}  // namespace

std::unique_ptr<ItemSource> MakeTableItems(const TableView& table,
                                           Workers* workers) {
  return std::make_unique<TableItems>(table, workers);
}

}  // namespace tfdata_ext
