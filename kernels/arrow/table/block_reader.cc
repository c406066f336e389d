#include "kernels/arrow/table/block_reader.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <set>

#include "arrow/array/data.h"
#include "arrow/buffer.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "arrow/util/byte_size.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/normalize.h"
#include "kernels/arrow/table/picked_rows.h"
#include "kernels/arrow/table/table_file.h"
#include "kernels/core/base/lendable.h"
#include "kernels/core/base/recycler.h"

namespace tfdata_ext {
namespace {

// Files that stay open though no block of theirs is in use.
constexpr size_t kRecentFiles = 64;
constexpr size_t kMaxStreams = 8;

const Adjustment* AdjustmentOf(const FileInfo& file, int leaf) {
  const auto found = file.adjustments.find(leaf);
  return found == file.adjustments.end() ? nullptr : &found->second;
}

bool IsStored(const Adjustment* adjustment) {
  return !adjustment || adjustment->kind == Adjustment::kScale;
}

Node UnstoredNode(const Adjustment& adjustment, Chunk* chunk) {
  Node node;
  if (adjustment.kind == Adjustment::kSequence && adjustment.scale != 0 &&
      chunk->offsets) {
    const auto numbers = std::make_shared<std::vector<uint64_t>>(chunk->rows);
    for (int64_t row = 0; row < chunk->rows; ++row) {
      const uint64_t in_file = chunk->RowInFile(row);
      (*numbers)[row] = adjustment.first + in_file * adjustment.scale;
    }
    chunk->owners.push_back(numbers);
    node.kind = Node::kNumbers;
    node.data = reinterpret_cast<const uint8_t*>(numbers->data());
  } else if (adjustment.kind == Adjustment::kSequence) {
    node.kind = Node::kSequence;
    node.offset = chunk->first_row;
    node.first = adjustment.first;
    node.scale = adjustment.scale;
  } else if (adjustment.kind == Adjustment::kReal) {
    node.kind = Node::kSequence;
    node.type = DType::kFloat64;
    node.first = adjustment.first;
  } else if (const bool is_text = adjustment.kind == Adjustment::kText;
             is_text || adjustment.kind == Adjustment::kDecimal) {
    node.kind = is_text ? Node::kFixedBytes : Node::kDecimals;
    node.data = reinterpret_cast<const uint8_t*>(adjustment.text.data());
    node.width = adjustment.text.size();
    node.scale = is_text ? 0 : adjustment.scale;
  }
  return node;
}

// A block's pieces share their dictionaries, which count for the first.
int64_t NewBytes(const arrow::RecordBatch& piece, bool is_first) {
  int64_t bytes = 0;
  for (const auto& column : piece.column_data()) {
    bytes += column->type->id() == arrow::Type::BINARY_VIEW
                 ? BytesOfViews(*column)
                 : arrow::util::TotalBufferSize(*column);
    if (column->dictionary && !is_first)
      bytes -= arrow::util::TotalBufferSize(*column->dictionary);
  }
  return bytes;
}

class Reader : public BlockReader {
 public:
  Reader(const std::vector<FileInfo>& files, const std::vector<Leaf>& leaves,
         const MemoryTable* table, bool reads_in_place)
      : files_(files),
        leaves_(leaves),
        table_(table),
        reads_in_place_(reads_in_place),
        open_(files.size()) {
    // A table in memory decodes nothing.
    if (!table)
      release_after_loans_ = {nullptr,
                              [](const void*) { ReleaseDecodeMemory(); }};
  }

  std::shared_ptr<const Block> Read(const BlockInfo& info,
                                    const Request& request) override {
    const FileInfo& file = files_[info.file];
    const Span lost = {request.rows.begin,
                       request.starts ? request.rows.end : info.rows};
    try {
      return std::make_shared<Block>(ReadChunks(file, info, request));
    } catch (...) {
      const Error error = CurrentError();
      if (error.is_passing()) Close(info.file);
      if (error.code() != Error::kDataLoss &&
          error.code() != Error::kUnimplemented)
        throw error;
      throw Error(
          Error::kDataLoss,
          file.format == FileInfo::kParquet ? "row group " : "record batch ",
          info.index, " (rows ", info.first_row + lost.begin, " to ",
          info.first_row + lost.end - 1, ") cannot be read: ", error.what())
          .At(file.path)
          .Advise(
              "Restore the file, or go on without these rows by "
              "ignore_errors().");
    }
  }

 private:
  // A block that is being decoded.
  struct Stream {
    std::shared_ptr<TableFile> file;
    Pieces next;
    int64_t row = 0;
    // What is left of the last piece, from `row` on.
    std::shared_ptr<arrow::RecordBatch> rest;
    // Kept, or each later slice would decode its way to it again.
    std::optional<Error> damage;
  };

  Block ReadChunks(const FileInfo& file, const BlockInfo& info,
                   const Request& request) {
    const Span rows = request.rows;
    Block block;
    const auto unstored = std::count_if(
        file.adjustments.begin(), file.adjustments.end(),
        [](const auto& entry) { return !IsStored(&entry.second); });
    if (unstored == leaves_.size()) {
      AddChunk(info, request, nullptr, rows, &block);
      return block;
    }

    Stream stream = TakeStream(info, request);
    const bool goes_on = rows.end < info.rows && !request.starts;
    const auto origin = stream.file ? stream.file->origin() : nullptr;
    const auto add_chunks = [&] {
      while (stream.row < rows.end) {
        const int64_t first = stream.row;
        auto piece =
            NextPiece(stream, first < rows.begin ? rows.begin : rows.end);
        if (first >= rows.begin)
          AddChunk(info, request, std::move(piece), {first, stream.row},
                   &block);
      }
      return rows.end == info.rows;
    };
    try {
      if (stream.damage) throw *stream.damage;
      const bool is_last = origin ? origin->Reading(add_chunks) : add_chunks();
      if (is_last) stream.next();  // It checks the count.
    } catch (const Error& error) {
      stream.damage = error;
      if (!error.is_passing() && goes_on) KeepStream(info, std::move(stream));
      throw;
    }
    for (Chunk& chunk : block) chunk.origin = origin;
    // So a file is mapped once, in whatever order its blocks are read.
    if (!block.empty() && !request.bytes)
      block.front().owners.push_back(stream.file);
    if (goes_on) KeepStream(info, std::move(stream));
    return block;
  }

  // `piece` holds these rows of the block, or is null if no leaf is stored.
  void AddChunk(const BlockInfo& info, const Request& request,
                std::shared_ptr<arrow::RecordBatch> piece, Span rows,
                Block* block) {
    Chunk place;
    place.file = &files_[info.file].path;
    place.first_row = info.first_row + rows.begin;
    place.rows = rows.size();
    if (!block->empty()) place.place = block->back().place + block->back().rows;
    if (request.choose) {
      const auto chosen =
          std::make_shared<std::vector<uint32_t>>(request.choose(rows));
      if (chosen->empty()) return;
      if (piece) piece = PickedRows(*piece, *chosen);
      place.rows = chosen->size();
      place.offsets = chosen->data();
      place.owners.push_back(chosen);
    }
    const FileInfo& file = files_[info.file];
    const bool lends = request.lends && file.format == FileInfo::kParquet;
    block->push_back(WithNodes(place, file, piece.get(), lends));
    if (request.bytes && piece)
      *request.bytes += NewBytes(*piece, block->size() == 1);
    if (request.packing && piece)
      Pack(*request.packing, place, file, *piece, &block->back());
  }

  // It ends at or before the row `stop`.
  static std::shared_ptr<arrow::RecordBatch> NextPiece(Stream& stream,
                                                       int64_t stop) {
    auto piece = stream.rest ? std::move(stream.rest) : stream.next();
    if (piece->num_rows() > stop - stream.row) {
      stream.rest = piece->Slice(stop - stream.row);
      piece = piece->Slice(0, stop - stream.row);
    }
    stream.row += piece->num_rows();
    return piece;
  }

  Stream TakeStream(const BlockInfo& info, const Request& request) {
    const Span rows = request.rows;
    if (files_[info.file].format == FileInfo::kMemory)
      return {nullptr,
              Counted(OnePiece(table_->batches().at(info.index)), info.rows)};
    {
      std::lock_guard lock(streams_mutex_);
      if (!decoding_) decoding_.emplace();
      auto kept = streams_.extract({info.file, info.index});
      if (kept && kept.mapped().row <= rows.begin)
        return std::move(kept.mapped());
    }
    const std::shared_ptr<TableFile> open = Open(info.file);
    if (request.starts && rows.size() < info.rows &&
        files_[info.file].format == FileInfo::kParquet) {
      const RowRange range = {rows, request.is_continued, request.starts,
                              request.fetched};
      return {open, open->Read(info.index, range), rows.begin};
    }
    const int64_t slice_rows = rows.size() < info.rows ? rows.size() : 0;
    return {open, open->Read(info.index, info.rows, slice_rows)};
  }

  void KeepStream(const BlockInfo& info, Stream stream) {
    std::lock_guard lock(streams_mutex_);
    // Those that a filter or a skip has left unfinished come first.
    if (streams_.size() >= kMaxStreams) streams_.erase(streams_.begin());
    streams_[{info.file, info.index}] = std::move(stream);
  }

  // The arrays of the packed leaves are then freed. A chunk with a bad value
  // stays as it is.
  void Pack(const Packing& packing, const Chunk& place, const FileInfo& file,
            const arrow::RecordBatch& piece, Chunk* chunk) {
    const RowLayout& layout = packing.layout;
    const std::shared_ptr<char> packed =
        packing.pages.Take(chunk->rows * layout.row_bytes());
    try {
      Gather gather;
      layout.Pack({{chunk, 0, chunk->rows}}, gather, packed.get());
    } catch (const Error&) {
      return;
    }
    *chunk = WithNodes(place, file, &piece, /*lends=*/false, &layout);
    chunk->packed = packed.get();
    chunk->owners.push_back(packed);
  }

  Chunk WithNodes(Chunk chunk, const FileInfo& file,
                  const arrow::RecordBatch* batch, bool lends,
                  const RowLayout* left_out = nullptr) {
    // An op may write over a slice of its input, so no two outputs may share.
    std::set<const void*> lent;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      chunk.column_starts.push_back(chunk.nodes.size());
      if (left_out && left_out->HasLeaf(i)) continue;
      const Adjustment* adjustment = AdjustmentOf(file, i);
      if (!IsStored(adjustment)) {
        chunk.nodes.push_back(UnstoredNode(*adjustment, &chunk));
        continue;
      }
      const ColumnPath& path = file.PathOf(i, leaves_[i]);
      const int field = batch->schema()->GetFieldIndex(path[0]);
      if (field < 0 || batch->column_data(field)->length != chunk.rows) {
        throw Error(Error::kDataLoss, "column \"", leaves_[i].path[0],
                    "\" is missing or has another length");
      }
      const auto numbers = normalizer_.Append(*batch->column_data(field),
                                              leaves_[i], path, &chunk);
      Node& values = chunk.nodes.back();
      if (adjustment && values.kind == Node::kNumbers)
        values.scale = adjustment->scale;
      if (lends && numbers && lent.insert(numbers->data()).second)
        Lend(numbers, &chunk);
    }
    return chunk;
  }

  // Lets batches point into the numbers of the chunk's last node.
  void Lend(const std::shared_ptr<arrow::Buffer>& numbers, Chunk* chunk) const {
    struct Held {
      std::shared_ptr<const void> release;  // First, so that it ends last.
      std::shared_ptr<arrow::Buffer> numbers;
    };
    // A part of another buffer would keep more alive than it counts.
    if (numbers->parent()) return;
    const auto lendable = std::make_shared<Lendable>(
        std::make_shared<Held>(Held{release_after_loans_, numbers}),
        Recycler::CapacityFor(numbers->capacity()));
    chunk->owners.push_back(lendable);
    chunk->nodes.back().lendable = lendable.get();
  }

  std::shared_ptr<TableFile> Open(int64_t index) {
    std::lock_guard file_lock(open_[index].mutex);
    std::shared_ptr<TableFile> open = open_[index].file.lock();
    if (open) return open;

    const FileInfo& file = files_[index];
    const InputFile input(file.path);
    if (input.Digest() != file.digest) throw ChangedFileError(file.path);
    ReadOptions options;
    options.decodes_directly = true;
    options.reads_in_place = reads_in_place_;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      if (IsStored(AdjustmentOf(file, i)))
        options.columns.push_back(file.PathOf(i, leaves_[i]));
    }
    open = file.format == FileInfo::kIpc ? OpenIpc(input, options)
                                         : OpenParquet(input, options);
    open_[index].file = open;

    std::lock_guard lock(recent_mutex_);
    recent_.push_back(open);
    if (recent_.size() > kRecentFiles) recent_.pop_front();
    return open;
  }

  // A mapping that has failed stays so.
  void Close(int64_t index) {
    std::lock_guard file_lock(open_[index].mutex);
    open_[index].file.reset();
  }

  struct OpenFile {
    std::mutex mutex;
    std::weak_ptr<TableFile> file;
  };

  std::optional<DecodingScope> decoding_;  // First, so that it ends last.
  // Batches may outlive this reader, and free their blocks only then.
  std::shared_ptr<const void> release_after_loans_;
  const std::vector<FileInfo>& files_;
  const std::vector<Leaf>& leaves_;
  const MemoryTable* const table_;
  const bool reads_in_place_;
  Normalizer normalizer_;
  std::vector<OpenFile> open_;
  std::mutex recent_mutex_;
  std::deque<std::shared_ptr<TableFile>> recent_;
  std::mutex streams_mutex_;
  std::map<std::pair<int64_t, int64_t>, Stream> streams_;  // By file and block.
};

}  // namespace

std::unique_ptr<BlockReader> BlockReader::Make(
    const std::vector<FileInfo>& files, const std::vector<Leaf>& leaves,
    const MemoryTable* table, bool reads_in_place) {
  return std::make_unique<Reader>(files, leaves, table, reads_in_place);
}

}  // namespace tfdata_ext
