#include <cmath>
#include <map>
#include <set>

#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "arrow/util/key_value_metadata.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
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

class ParquetFile : public TableFile {
 public:
  ParquetFile(const InputFile& file, const ReadOptions& options)
      : TableFile(file), path_(file.path()), piece_rows_(options.piece_rows) {
    properties_.set_page_checksum_verification(true);
    arrow_properties_.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    arrow_properties_.set_arrow_extensions_enabled(options.keeps_stored_types);
    // So that the strings of a list have room, whatever a dictionary expands
    // to.
    if (!options.keeps_stored_types)
      arrow_properties_.set_binary_type(arrow::Type::LARGE_BINARY);
    arrow_properties_.set_use_threads(false);
    arrow_properties_.set_pre_buffer(false);

    metadata_ = OpenReader(file)->metadata();
    // The stored Arrow schema only restores encodings and extension types.
    if (auto entries = std::const_pointer_cast<arrow::KeyValueMetadata>(
            metadata_->key_value_metadata());
        entries && !options.keeps_stored_types) {
      while (entries->Contains("ARROW:schema"))
        Check(entries->Delete("ARROW:schema"));
    }
    parquet::arrow::SchemaManifest manifest;
    Check(parquet::arrow::SchemaManifest::Make(metadata_->schema(), nullptr,
                                               arrow_properties_, &manifest));
    std::map<std::string_view, const SchemaField*> fields;
    for (const SchemaField& field : manifest.schema_fields)
      fields[field.field->name()] = &field;
    std::set<int> stored;
    for (const ColumnPath& column : options.columns) {
      if (const SchemaField* field = fields[column[0]])
        AddColumns(*field, column, 1, &stored);
    }
    columns_.assign(stored.begin(), stored.end());
  }

  std::vector<int64_t> RowGroupBytes() const {
    std::vector<int64_t> bytes(metadata_->num_row_groups());
    for (size_t i = 0; i < bytes.size(); ++i) {
      const auto group = metadata_->RowGroup(i);
      for (int column : columns_) {
        bytes[i] = SaturatingAdd(
            bytes[i],
            std::max<int64_t>(
                group->ColumnChunk(column)->total_uncompressed_size(), 0));
      }
    }
    return bytes;
  }

 private:
  Pieces Decode(int64_t block) override {
    if (block >= metadata_->num_row_groups() || columns_.empty()) {
      throw Error(Error::kDataLoss, "it is missing");
    }
    const auto group = metadata_->RowGroup(block);
    const double bytes_per_row =
        (group->total_byte_size() + 1.0) / (group->num_rows() + 1.0);
    parquet::ArrowReaderProperties properties = arrow_properties_;
    properties.set_batch_size(
        piece_rows_ ? piece_rows_
                    : std::fmin(std::fmax(kMaxPieceBytes / bytes_per_row, 1),
                                kMaxPieceRows));

    // Each read opens the file, so that none stays open however many there are.
    const std::shared_ptr reader = Unwrap(parquet::arrow::FileReader::Make(
        DecodePool(), OpenReader(InputFile(path_)), properties));
    const std::shared_ptr pieces = Unwrap(
        reader->GetRecordBatchReader({static_cast<int>(block)}, columns_));
    return [reader, pieces] { return Unwrap(pieces->Next()); };
  }

  std::unique_ptr<parquet::ParquetFileReader> OpenReader(
      const InputFile& file) const {
    return parquet::ParquetFileReader::Open(file.stream(), properties_,
                                            metadata_);
  }

  const std::string path_;
  const int64_t piece_rows_;
  parquet::ReaderProperties properties_{DecodePool()};
  parquet::ArrowReaderProperties arrow_properties_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<int> columns_;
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

}  // namespace tfdata_ext
