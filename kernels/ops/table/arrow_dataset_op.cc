// Ext>ArrowDataset: rows of Arrow tables and of IPC and Parquet files.

#include <algorithm>

#include "kernels/arrow/table/block_reader.h"
#include "kernels/core/table/block_cache.h"
#include "kernels/ops/source/indexed_dataset.h"
#include "kernels/ops/table/conversion.h"

namespace tfdata_ext {
namespace {

constexpr int kMaxDecodeThreads = 8;

class ArrowDataset : public IndexedDataset {
 public:
  explicit ArrowDataset(tf::OpKernelContext* ctx);

 protected:
  std::unique_ptr<ItemReader> MakeReader() const override;

 private:
  class Reader;

  tf::TTypes<int64_t>::ConstMatrix Table(const std::string& name,
                                         int columns) const;
  void ReadFiles();
  void ReadAdjustments();
  void ReadBlocks();
  void ReadSelection();

  // Items are the selected rows, and rows are numbered across all blocks.
  int64_t RowOf(int64_t item) const {
    return row_map_ ? row_map_[item] : first_row_ + item;
  }

  const ConversionPlan plan_;
  std::vector<FileInfo> files_;
  std::vector<BlockInfo> blocks_;
  std::vector<int64_t> block_bytes_;
  std::vector<int64_t> block_bounds_ = {0};
  int64_t first_row_ = 0;
  const int64_t* row_map_ = nullptr;
  // Empty where all rows are one segment, whose blocks stay loaded.
  std::vector<int64_t> segment_blocks_;
};

class ArrowDataset::Reader : public ItemReader {
 public:
  explicit Reader(const ArrowDataset& dataset)
      : dataset_(dataset),
        blocks_(BlockReader::Make(dataset.files_, dataset.plan_.leaves,
                                  dataset.state().table().get())),
        cache_([this](int64_t block) { return Load(block); }),
        held_(dataset.blocks_.size()),
        conversion_(dataset.plan_) {}

  // The threads are joined next, each after at most one more block.
  ~Reader() override { cache_.Stop(); }

  void Anticipate(tf::data::IteratorContext* ctx, const EpochOrder& order,
                  Span now, int64_t horizon) override {
    if (dataset_.segment_blocks_.empty()) return;
    const Span ranks = order.RanksFor(now);
    if (ranks == wanted_ranks_) return;
    wanted_ranks_ = ranks;

    const int threads =
        dataset_.is_decoded_
            ? std::clamp(tf::port::MaxParallelism(), 1, kMaxDecodeThreads)
            : 0;
    int64_t last = order.RanksFor({now.begin, horizon}).end;
    // In order, one block for each thread is enough. A shuffle needs its next
    // pool.
    if (!dataset_.shuffles()) last = std::min(last, ranks.end + threads);
    std::vector<int64_t> wanted;
    int64_t bytes_ahead = 0;
    for (int64_t rank = ranks.begin; rank < last; ++rank) {
      const int64_t segment = order.SegmentAt(rank);
      if (rank >= ranks.end)
        bytes_ahead =
            SaturatingAdd(bytes_ahead, dataset_.segments_.bytes[segment]);
      if (rank > ranks.end && bytes_ahead > dataset_.pool_bytes_) break;
      wanted.push_back(dataset_.segment_blocks_[segment]);
    }
    cache_.Want(wanted);
    while (threads_.size() < std::min<size_t>(threads, wanted.size() - 1)) {
      threads_.push_back(
          ctx->StartThread("tfdata_ext_decode", [this] { cache_.Work(); }));
    }
  }

  void Clear() override {
    rows_.clear();
    if (dataset_.segment_blocks_.empty()) return;
    for (int64_t block : held_indices_) held_[block].reset();
    held_indices_.clear();
  }

  int64_t Add(const std::vector<Span>& items,
              std::set<int64_t>* damaged) override {
    int64_t added = 0;
    for (const Span& span : items) {
      for (int64_t item = span.begin, count; item < span.end; item += count) {
        const int64_t row = dataset_.RowOf(item);
        const int64_t index = FindInterval(dataset_.block_bounds_, row);
        const int64_t most =
            std::min(span.end - item, dataset_.block_bounds_[index + 1] - row);
        count = dataset_.row_map_ ? 1 : most;
        while (count < most && dataset_.RowOf(item + count) == row + count)
          ++count;
        if (const Block* block = Hold(index, damaged)) {
          AddRows(*block, row - dataset_.block_bounds_[index], count);
          added += count;
        }
      }
    }
    return added;
  }

  std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                               bool as_batch) override {
    return conversion_.Convert(rows_, allocator, as_batch);
  }

 private:
  std::shared_ptr<const Block> Load(int64_t index) {
    const BlockInfo& block = dataset_.blocks_[index];
    const FileInfo& file = dataset_.files_[block.file];
    if (file.format != FileInfo::kMemory)
      dataset_.state().files().CheckUnchanged(file.path);
    return blocks_->Read(block);
  }

  // Null for a block that has been reported.
  const Block* Hold(int64_t index, std::set<int64_t>* damaged) {
    if (!held_[index] && !damaged->count(index)) {
      try {
        held_[index] = cache_.Get(index);
      } catch (const Error& error) {
        if (!error.is_passing()) damaged->insert(index);
        throw;
      }
      held_indices_.push_back(index);
    }
    return held_[index].get();
  }

  void AddRows(const Block& block, int64_t start, int64_t count) {
    const Chunk* chunk = block.data();
    if (block.size() > 1) {
      // All but the last are usually of one size.
      const int64_t row = chunk->first_row + start;
      chunk += std::min<int64_t>(start / chunk->rows, block.size() - 1);
      while (chunk->first_row > row) --chunk;
      while (chunk->first_row + chunk->rows <= row) ++chunk;
      start = row - chunk->first_row;
    }
    for (; count > 0; ++chunk, start = 0) {
      rows_.push_back({chunk, start, std::min(count, chunk->rows - start)});
      count -= rows_.back().count;
    }
  }

  const ArrowDataset& dataset_;
  const std::unique_ptr<BlockReader> blocks_;
  BlockCache cache_;
  Span wanted_ranks_ = {0, 0};
  // By block. These keep what `rows_` points into.
  std::vector<std::shared_ptr<const Block>> held_;
  std::vector<int64_t> held_indices_;
  std::vector<RowRun> rows_;
  Conversion conversion_;
  std::vector<std::unique_ptr<tf::Thread>> threads_;
};

ArrowDataset::ArrowDataset(tf::OpKernelContext* ctx)
    : IndexedDataset(ctx), plan_(ctx->op_kernel().def(), is_batched()) {
  pool_bytes_ = Integer("pool_bytes", 0);
  is_decoded_ = !Scalar<bool>("addressable");
  is_in_memory_ = state().table() != nullptr;
  ReadFiles();
  ReadAdjustments();
  ReadBlocks();
  ReadSelection();
}

std::unique_ptr<ItemReader> ArrowDataset::MakeReader() const {
  return std::make_unique<Reader>(*this);
}

tf::TTypes<int64_t>::ConstMatrix ArrowDataset::Table(const std::string& name,
                                                     int columns) const {
  const tf::Tensor& table = Input(name, 2);
  Require(table.dim_size(1) == columns, name, " must have ", columns,
          " columns.");
  return table.matrix<int64_t>();
}

void ArrowDataset::ReadFiles() {
  const auto paths = Input("paths", 1).vec<tf::tstring>();
  const auto files = Table("files", 2);
  Require(files.dimension(0) == paths.size(),
          "files must have a row for each path.");
  for (int64_t i = 0; i < paths.size(); ++i) {
    const int64_t format = files(i, 0);
    Require(is_in_memory_
                ? format == FileInfo::kMemory
                : format == FileInfo::kIpc || format == FileInfo::kParquet,
            "File ", i, " cannot have the format ", format, ".");
    files_.push_back(
        {paths(i), static_cast<FileInfo::Format>(format), files(i, 1)});
  }
}

void ArrowDataset::ReadAdjustments() {
  const auto texts = Input("adjustment_texts", 1).vec<tf::tstring>();
  const auto rows = Table("adjustments", 5);
  Require(rows.dimension(0) == texts.size(),
          "adjustments must have a row for each text.");
  for (int64_t i = 0; i < texts.size(); ++i) {
    const uint64_t file = rows(i, 0), index = rows(i, 1), kind = rows(i, 2);
    Require(file < files_.size() && index < plan_.leaves.size() &&
                kind <= Adjustment::kReal,
            "Adjustment ", i, " is out of range.");
    const Leaf& leaf = plan_.leaves[index];
    Require(kind <= Adjustment::kNull ||
                (leaf.dimensions.empty() &&
                 (leaf.marks_nulls || (kind == Adjustment::kText) ==
                                          (leaf.dtype == DType::kString))),
            "Adjustment ", i, " does not fit its leaf.");
    files_[file].adjustments[index] = {static_cast<Adjustment::Kind>(kind),
                                       rows(i, 3), rows(i, 4), texts(i)};
  }
}

void ArrowDataset::ReadBlocks() {
  const auto blocks = Table("blocks", 4);
  std::vector<int64_t> file_rows(files_.size());
  for (int64_t i = 0; i < blocks.dimension(0); ++i) {
    const int64_t file = blocks(i, 0), index = blocks(i, 1),
                  rows = blocks(i, 2), bytes = blocks(i, 3);
    Require(0 <= file && file < files_.size() && index >= 0 && bytes >= 0 &&
                rows > 0 && rows < kInt64Max - block_bounds_.back(),
            "Block ", i, " is out of range.");
    blocks_.push_back({file, index, file_rows[file], rows});
    file_rows[file] += rows;
    block_bytes_.push_back(bytes);
    block_bounds_.push_back(block_bounds_.back() + rows);
  }
}

void ArrowDataset::ReadSelection() {
  const int64_t total = block_bounds_.back(), items = Integer("row_count", 0);
  const auto map = Input("row_map", 1).vec<int64_t>();
  first_row_ = Integer("first_row", 0);
  if (map.size() > 0) {
    row_map_ = map.data();
    const auto [low, high] =
        std::minmax_element(row_map_, row_map_ + map.size());
    Require(map.size() == items && *low >= 0 && *high < total,
            "row_map must hold row_count rows below ", total, ".");
  } else {
    Require(items <= total - first_row_, "The blocks have only ", total,
            " rows.");
  }
  if (items == 0) return;

  const bool is_sorted =
      !row_map_ || std::is_sorted(row_map_, row_map_ + items);
  Require(is_sorted || !is_decoded_,
          "row_map must be sorted unless the rows are addressable.");
  if (!is_decoded_ && (shuffles() || !is_sorted))
    return segments_.Add(items, 0);
  for (size_t block = 0; block < blocks_.size(); ++block) {
    const int64_t bound = block_bounds_[block + 1];
    const int64_t end =
        row_map_
            ? std::lower_bound(row_map_, row_map_ + items, bound) - row_map_
            : std::clamp<int64_t>(bound - first_row_, 0, items);
    if (end == segments_.item_count()) continue;
    segments_.Add(end - segments_.item_count(), block_bytes_[block]);
    segment_blocks_.push_back(block);
  }
}

REGISTER_INDEXED_DATASET_OP("Ext>ArrowDataset")
    .Input("paths: string")
    // For each path: format, digest.
    .Input("files: int64")
    // File, index in the file, rows, decoded bytes.
    .Input("blocks: int64")
    // File, leaf, kind, first, scale.
    .Input("adjustments: int64")
    .Input("adjustment_texts: string")
    // The selected rows are `row_map` or, if that is empty, a range.
    .Input("first_row: int64")
    .Input("row_count: int64")
    .Input("row_map: int64")
    .Input("addressable: bool")
    .Input("pool_bytes: int64")
    // These are described in conversion.h.
    .Attr("loads_whole_table: bool = false")
    .Attr("leaf_outputs: list(int)")
    .Attr("leaf_labels: list(string)")
    .Attr("leaf_path_lengths: list(int)")
    .Attr("leaf_path_names: list(string)")
    .Attr("leaf_dtypes: list(type)")
    .Attr("leaf_flags: list(int)")
    .Attr("leaf_sizes: list(shape)")
    .Attr("leaf_fixed_levels: list(int)")
    .Attr("leaf_fills: list(string)")
    .Attr("leaf_pads: list(string)")
    .Attr("leaf_pad_multiples: list(int)")
    .Attr("leaf_tensor_shapes: list(shape)")
    .Attr("leaf_tensor_axes: list(shape)");

REGISTER_KERNEL_BUILDER(Name("Ext>ArrowDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<ArrowDataset>);

}  // namespace
}  // namespace tfdata_ext
