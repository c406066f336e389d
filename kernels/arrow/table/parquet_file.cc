#include <cmath>
#include <map>
#include <set>

#include "arrow/array/data.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "arrow/type_traits.h"
#include "arrow/util/key_value_metadata.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/object_stream.h"
#include "kernels/arrow/table/chunk_pages.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/dictionary_column.h"
#include "kernels/arrow/table/parquet_range.h"
#include "kernels/arrow/table/table_file.h"
#include "kernels/core/base/limits.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/file_reader.h"

namespace tfdata_ext {
namespace {

using parquet::arrow::SchemaField;

// A row group is decoded in pieces, so that a damaged row count allocates
// little.
constexpr int64_t kMaxPieceRows = 64 << 10;
constexpr double kMaxPieceBytes = 256 << 20;
// A row group of up to so many values, and kMaxWholeBytes, is one piece. Each
// dictionary is then used up while it is in the cache.
constexpr int64_t kWholeValues = 8 << 20;
constexpr int64_t kBufferBytes = 16 << 10;
// How much of each column is asked of a store at first. A sample needs only a
// dictionary and a page, for each of which writers aim at 1 MB.
constexpr int64_t kLeadBytes = 8 << 20, kSampleLeadBytes = 2 << 20;

// Adds the stored columns that hold what `path` reaches, from `step` on.
void AddColumns(const SchemaField& field, const ColumnPath& path, size_t step,
                std::set<int>* columns) {
  if (field.is_leaf()) columns->insert(field.column_index);
  const arrow::Type::type type = field.field->type()->id();
  // Arrow reads a map only as a whole.
  if (type == arrow::Type::MAP) step = path.size();
  const bool chooses = type == arrow::Type::STRUCT && step < path.size();
  for (const SchemaField& child : field.children) {
    if (!chooses || child.field->name() == path[step])
      AddColumns(child, path, step + chooses, columns);
  }
}

using NextRows = std::function<std::shared_ptr<arrow::ArrayData>(int64_t)>;

// A whole column chunk, which from a store is `held`. It has pages only from
// its first row to its last, so a row group of one piece has one column's at a
// time.
NextRows Direct(std::shared_ptr<const InputFile> file,
                const ParquetColumns& columns, int group,
                const DirectColumn::Kind& kind, HeldBytes held) {
  struct State {
    RowRange range = {};
    std::optional<ChunkPages> pages;
    std::optional<DirectColumn> column;
    int64_t rows = 0;
  };
  return [=, &columns, &kind,
          state = std::make_shared<State>()](int64_t rows) mutable {
    if (state->rows == 0) {
      state->pages.emplace(*file, *columns.metadata, group, kind.leaf,
                           state->range, std::move(held));
      state->column.emplace(kind, *state->pages, columns.properties);
    }
    if (!state->column)
      throw Error(Error::kDataLoss, "a column has too few rows");
    const auto array = state->column->Read(rows);
    if ((state->rows += rows) >= state->pages->group_rows()) {
      state->column.reset();
      state->pages.reset();
    }
    return array;
  };
}

HeldBytes FetchedChunk(arrow::io::RandomAccessFile& stream,
                       const parquet::ColumnChunkMetaData& chunk) {
  const Span place = BytesOf(chunk);
  auto bytes = Unwrap(stream.ReadAt(place.begin, place.size()));
  // Strings stay in their pages, and would keep all of the request alive.
  if (chunk.type() == parquet::Type::BYTE_ARRAY &&
      chunk.compression() == arrow::Compression::UNCOMPRESSED)
    bytes = Unwrap(bytes->CopySlice(0, bytes->size(), DecodePool()));
  return {{place.begin, bytes}};
}

// The pieces of one row group.
class RowGroup {
 public:
  RowGroup(int64_t piece_rows, int64_t rows)
      : piece_rows_(piece_rows), rows_left_(rows) {}

  // For a column that libparquet's reader of batches is not to take.
  void AddApart(std::string name, NextRows next) {
    apart_.emplace_back(std::move(name), std::move(next));
  }

  void Open(std::unique_ptr<parquet::ParquetFileReader> file,
            parquet::ArrowReaderProperties properties, int group,
            const std::vector<int>& columns) {
    file_ = std::move(file);  // Dictionary columns read through it.
    if (columns.empty()) return;
    properties.set_batch_size(piece_rows_);
    reader_ = Unwrap(parquet::arrow::FileReader::Make(
        DecodePool(), std::move(file_), properties));
    pieces_ = Unwrap(reader_->GetRecordBatchReader({group}, columns));
  }

  std::shared_ptr<arrow::RecordBatch> Next() {
    const auto piece = pieces_ ? Unwrap(pieces_->Next()) : nullptr;
    if (apart_.empty() || (pieces_ ? !piece : rows_left_ == 0)) return piece;
    const int64_t rows =
        piece ? piece->num_rows() : std::min(piece_rows_, rows_left_);
    rows_left_ -= rows;
    arrow::FieldVector fields =
        piece ? piece->schema()->fields() : arrow::FieldVector();
    arrow::ArrayDataVector columns =
        piece ? piece->column_data() : arrow::ArrayDataVector();
    for (const auto& [name, next] : apart_) {
      columns.push_back(next(rows));
      fields.push_back(arrow::field(name, columns.back()->type));
    }
    return arrow::RecordBatch::Make(arrow::schema(fields), rows, columns);
  }

 private:
  const int64_t piece_rows_;
  int64_t rows_left_;
  std::unique_ptr<parquet::ParquetFileReader> file_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> pieces_;
  std::vector<std::pair<std::string, NextRows>> apart_;
};

class ParquetFile : public TableFile {
 public:
  ParquetFile(const InputFile& file, const ReadOptions& options)
      : TableFile(file), path_(file.path()), piece_rows_(options.piece_rows) {
    read_.properties.set_page_checksum_verification(true);
    read_.arrow_properties.set_coerce_int96_timestamp_unit(
        arrow::TimeUnit::MICRO);
    read_.arrow_properties.set_arrow_extensions_enabled(
        options.keeps_stored_types);
    // So that the strings of a list have room, whatever a dictionary expands
    // to.
    if (!options.keeps_stored_types)
      read_.arrow_properties.set_binary_type(arrow::Type::LARGE_BINARY);
    read_.arrow_properties.set_use_threads(false);
    read_.arrow_properties.set_pre_buffer(false);

    read_.metadata =
        parquet::ParquetFileReader::Open(file.stream(), read_.properties)
            ->metadata();
    // The stored Arrow schema only restores encodings and extension types.
    if (auto entries = std::const_pointer_cast<arrow::KeyValueMetadata>(
            read_.metadata->key_value_metadata());
        entries && !options.keeps_stored_types) {
      while (entries->Contains("ARROW:schema"))
        Check(entries->Delete("ARROW:schema"));
    }
    parquet::arrow::SchemaManifest manifest;
    Check(parquet::arrow::SchemaManifest::Make(
        read_.metadata->schema(), nullptr, read_.arrow_properties, &manifest));
    std::map<std::string_view, const SchemaField*> fields;
    for (const SchemaField& field : manifest.schema_fields)
      fields[field.field->name()] = &field;
    std::set<int> stored;
    for (const ColumnPath& column : options.columns) {
      const SchemaField* field = fields[column[0]];
      if (!field) continue;
      AddColumns(*field, column, 1, &stored);
      if (!options.keeps_stored_types &&
          arrow::is_base_binary_like(field->field->type()->id()))
        read_.strings[field->column_index] = column[0];
      const auto kind =
          DirectColumn::Kind::Of(*field, *read_.metadata->schema());
      if (kind && options.decodes_directly) read_.direct[kind->leaf] = *kind;
    }
    read_.leaves.assign(stored.begin(), stored.end());
  }

  const ParquetColumns& columns() const { return read_; }

  std::vector<int64_t> RowGroupBytes() const {
    std::vector<int64_t> bytes(read_.metadata->num_row_groups());
    for (size_t i = 0; i < bytes.size(); ++i) {
      const auto group = read_.metadata->RowGroup(i);
      for (int column : read_.leaves) {
        bytes[i] = SaturatingAdd(
            bytes[i],
            std::max<int64_t>(
                group->ColumnChunk(column)->total_uncompressed_size(), 0));
      }
    }
    return bytes;
  }

 private:
  void ExpectGroup(int64_t block) const {
    if (block >= read_.metadata->num_row_groups() || read_.leaves.empty())
      throw Error(Error::kDataLoss, "it is missing");
  }

  int64_t PieceRows(int block) const {
    const auto group = read_.metadata->RowGroup(block);
    const double bytes_per_row =
        (group->total_byte_size() + 1.0) / (group->num_rows() + 1.0);
    return std::fmin(std::fmax(kMaxPieceBytes / bytes_per_row, 1),
                     kMaxPieceRows);
  }

  Pieces DecodeRange(int64_t block, const RowRange& range) override {
    ExpectGroup(block);
    if (range.rows.end > read_.metadata->RowGroup(block)->num_rows())
      throw Error(Error::kDataLoss, "it has too few rows");
    return ReadParquetRange(InputFile(path_), read_, block, range,
                            PieceRows(block));
  }

  Pieces Decode(int64_t block, int64_t slice_rows) override {
    ExpectGroup(block);
    // Each read opens the file, so that none stays open however many there are.
    const auto file = std::make_shared<InputFile>(path_);
    // A page at a time, so that no column is in memory twice.
    if (!file->object())
      return ReadGroup(file, file->stream(), /*by_pages=*/true, block,
                       slice_rows);

    const auto stream = std::make_shared<ObjectStream>(file->object());
    const bool by_pages = stream->Expect(
        ChunksOf(block), piece_rows_ ? kSampleLeadBytes : kLeadBytes);
    const auto telling_faults = [stream](auto action) {
      try {
        return action();
      } catch (...) {
        stream->RethrowFault();
        throw;
      }
    };
    const Pieces pieces = telling_faults(
        [&] { return ReadGroup(file, stream, by_pages, block, slice_rows); });
    return [=] { return telling_faults(std::cref(pieces)); };
  }

  Pieces ReadGroup(const std::shared_ptr<InputFile>& input,
                   std::shared_ptr<arrow::io::RandomAccessFile> stream,
                   bool by_pages, int block, int64_t slice_rows) const {
    const auto group = read_.metadata->RowGroup(block);
    int64_t piece_rows = PieceRows(block);
    if (slice_rows) {
      piece_rows = std::min(piece_rows, slice_rows);
    } else if (!read_.direct.empty() &&
               group->total_byte_size() <= kMaxWholeBytes &&
               group->num_rows() <= kWholeValues / std::ssize(read_.leaves)) {
      piece_rows = std::max(piece_rows, group->num_rows());
    }
    if (piece_rows_) piece_rows = piece_rows_;

    parquet::ReaderProperties properties = read_.properties;
    if (by_pages) {
      properties.enable_buffered_stream();
      properties.set_buffer_size(kBufferBytes);
    }
    auto file =
        parquet::ParquetFileReader::Open(stream, properties, read_.metadata);
    auto rows = std::make_shared<RowGroup>(piece_rows, group->num_rows());
    std::vector<int> expanded;
    for (const int column : read_.leaves) {
      const auto direct = read_.direct.find(column);
      // A store's long chunks come as a stream, which only libparquet reads.
      const bool may_be_direct =
          direct != read_.direct.end() && !(input->object() && by_pages);
      const auto chunk = may_be_direct ? group->ColumnChunk(column) : nullptr;
      if (chunk && direct->second.Suits(*chunk, group->num_rows())) {
        const HeldBytes held =
            input->object() ? FetchedChunk(*stream, *chunk) : HeldBytes();
        rows->AddApart(direct->second.name,
                       Direct(input, read_, block, direct->second, held));
        continue;
      }
      const auto found = read_.strings.find(column);
      const std::shared_ptr<DictionaryColumn> indices =
          found == read_.strings.end()
              ? nullptr
              : DictionaryColumn::Open(*file->RowGroup(block), column);
      if (indices) {
        rows->AddApart(found->second,
                       [=](int64_t count) { return indices->Read(count); });
      } else {
        expanded.push_back(column);
      }
    }
    rows->Open(std::move(file), read_.arrow_properties, block, expanded);
    return [rows] { return rows->Next(); };
  }

  std::vector<arrow::io::ReadRange> ChunksOf(int block) const {
    const auto group = read_.metadata->RowGroup(block);
    std::vector<arrow::io::ReadRange> chunks;
    for (const int column : read_.leaves) {
      const auto chunk = group->ColumnChunk(column);
      chunks.push_back({BytesOf(*chunk).begin, chunk->total_compressed_size()});
    }
    return chunks;
  }

  const std::string path_;
  const int64_t piece_rows_;
  ParquetColumns read_;
};

}  // namespace

std::unique_ptr<TableFile> OpenParquet(const InputFile& file,
                                       const ReadOptions& options) {
  return std::make_unique<ParquetFile>(file, options);
}

std::vector<int64_t> ParquetRowGroupBytes(
    const InputFile& file, const std::vector<ColumnPath>& columns) {
  return ParquetFile(file, {columns}).RowGroupBytes();
}

std::vector<int64_t> ParquetDecodedBytes(
    const InputFile& file, const std::vector<ColumnPath>& columns) {
  return DecodedRowGroupBytes(ParquetFile(file, {columns}).columns());
}

}  // namespace tfdata_ext
