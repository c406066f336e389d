#include "kernels/arrow/table/parquet_range.h"

#include <algorithm>
#include <deque>
#include <functional>

#include "arrow/array/data.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/stored_object.h"
#include "kernels/arrow/table/chunk_pages.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/dictionary_column.h"
#include "kernels/arrow/table/picked_rows.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/file_reader.h"

namespace tfdata_ext {
namespace {

using Array = std::shared_ptr<arrow::ArrayData>;
using parquet::arrow::SchemaField;

// How much of a store's columns is fetched, and so held, at once.
constexpr int64_t kFetchedBytes = 48 << 20;
// A page of long lists may hold far more before a range than the range does.
constexpr double kDroppedValues = 64 << 10;

// To libparquet, a file whose column starts at the pages that `*current` gives.
class Group : public parquet::RowGroupReader::Contents {
 public:
  Group(const ParquetColumns& columns, int index, ChunkPages* const* current)
      : columns_(columns),
        metadata_(columns.metadata->RowGroup(index)),
        current_(current) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int) override {
    return (*current_)->MakeReader(columns_.properties);
  }
  const parquet::RowGroupMetaData* metadata() const override {
    return metadata_.get();
  }
  const parquet::ReaderProperties* properties() const override {
    return &columns_.properties;
  }

 private:
  const ParquetColumns& columns_;
  const std::unique_ptr<parquet::RowGroupMetaData> metadata_;
  ChunkPages* const* const current_;
};

class File : public parquet::ParquetFileReader::Contents {
 public:
  File(const ParquetColumns& columns, ChunkPages* const* current)
      : columns_(columns), current_(current) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int index) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<Group>(columns_, index, current_));
  }
  std::shared_ptr<parquet::FileMetaData> metadata() const override {
    return columns_.metadata;
  }
  void Close() override {}
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override {
    return nullptr;
  }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    throw std::logic_error("A range of rows has no Bloom filter.");
  }

 private:
  const ParquetColumns& columns_;
  ChunkPages* const* const current_;
};

// One array of a field, from several that each hold one of its stored columns.
// Their pages begin at different rows, so they cannot be read together.
Array Assembled(const SchemaField& field, const std::vector<Array>& parts) {
  if (field.is_leaf()) return parts[0];
  const arrow::Type::type type = field.field->type()->id();
  const Array whole = parts[0]->Copy();
  whole->child_data.clear();
  arrow::FieldVector members;
  for (const SchemaField& child : field.children) {
    std::vector<Array> below;
    for (const Array& part : parts) {
      if (type != arrow::Type::STRUCT ||
          part->type->field(0)->name() == child.field->name())
        below.push_back(part->child_data.at(0));
    }
    if (below.empty()) continue;
    whole->child_data.push_back(Assembled(child, below));
    members.push_back(child.field->WithType(whole->child_data.back()->type));
  }
  if (type == arrow::Type::STRUCT) {
    whole->type = arrow::struct_(members);
  } else if (type == arrow::Type::MAP) {
    whole->type = Unwrap(arrow::MapType::Make(members.at(0)));
  } else {
    whole->type = arrow::list(members.at(0));
  }
  return whole;
}

class RangeReader {
 public:
  RangeReader(const InputFile& file, const ParquetColumns& columns, int group,
              const RowRange& range, int64_t piece_rows)
      : file_(file),
        columns_(columns),
        group_(group),
        range_(range),
        piece_rows_(piece_rows) {
    auto contents = std::make_unique<parquet::ParquetFileReader>();
    contents->Open(std::make_unique<File>(columns, &current_));
    reader_ = Unwrap(parquet::arrow::FileReader::Make(
        DecodePool(), std::move(contents), columns.arrow_properties));
  }

  std::deque<std::shared_ptr<arrow::RecordBatch>> Read() {
    // By field, for each of its stored columns, the pieces.
    std::map<const SchemaField*, std::vector<std::vector<Array>>> fields;
    std::deque<ChunkPages> open;
    for (size_t i = 0; i < columns_.leaves.size(); ++i) {
      if (open.empty()) OpenFrom(i, &open);
      const int leaf = columns_.leaves[i];
      fields[FieldOf(leaf)].push_back(ReadColumn(leaf, open.front()));
      open.pop_front();
    }
    std::deque<std::shared_ptr<arrow::RecordBatch>> batches;
    for (int64_t row = 0; row < range_.rows.size(); row += piece_rows_) {
      arrow::FieldVector schema;
      std::vector<Array> arrays;
      for (auto& [field, leaves] : fields) {
        std::vector<Array> parts;
        for (auto& pieces : leaves)
          parts.push_back(std::move(pieces[batches.size()]));
        arrays.push_back(Assembled(*field, parts));
        schema.push_back(field->field->WithType(arrays.back()->type));
      }
      batches.push_back(arrow::RecordBatch::Make(arrow::schema(schema),
                                                 arrays[0]->length, arrays));
    }
    return batches;
  }

 private:
  const SchemaField* FieldOf(int leaf) const {
    const auto& manifest = reader_->manifest();
    const SchemaField* field = nullptr;
    Check(manifest.GetColumnField(leaf, &field));
    while (const SchemaField* parent = manifest.GetParent(field))
      field = parent;
    return field;
  }

  // Opens the next column or, from a store, fetches for several together.
  void OpenFrom(size_t first, std::deque<ChunkPages>* open) {
    double bytes = 0;
    do {
      const int leaf = columns_.leaves[first++];
      const ChunkPages& pages =
          open->emplace_back(file_, *columns_.metadata, group_, leaf, range_);
      const double share = 1.0 * range_.rows.size() / pages.group_rows();
      const auto* const chunk = &pages.chunk();
      bytes += chunk->total_compressed_size() * share +
               std::max<double>(
                   1.0 * chunk->data_page_offset() - BytesOf(*chunk).begin, 0);
    } while (file_.object() && first < columns_.leaves.size() &&
             bytes < kFetchedBytes);

    while (file_.object()) {
      std::vector<arrow::io::ReadRange> wanted;
      std::vector<ChunkPages*> owners;
      for (ChunkPages& pages : *open) {
        pages.ListWanted(&wanted);
        owners.resize(wanted.size(), &pages);
      }
      if (wanted.empty()) return;
      const auto fetched = file_.object()->Fetch(wanted);
      for (size_t i = 0; i < wanted.size(); ++i)
        owners[i]->Hold(wanted[i].offset, fetched[i]);
    }
  }

  std::vector<Array> ReadColumn(int leaf, ChunkPages& pages) {
    int64_t before = pages.Begin();
    current_ = &pages;
    std::vector<Array> pieces;
    try {
      std::function<Array(int64_t)> next;
      if (const auto kind = columns_.direct.find(leaf);
          kind != columns_.direct.end() &&
          kind->second.Suits(pages.chunk(), pages.group_rows())) {
        const auto column = std::make_shared<DirectColumn>(kind->second, pages,
                                                           columns_.properties);
        column->Skip(std::exchange(before, 0));
        next = [=](int64_t rows) { return column->Read(rows); };
      } else {
        next = OpenColumn(leaf);
      }
      const auto take = [&](int64_t wanted) {
        const Array piece = next(std::min(wanted, piece_rows_));
        if (!piece || piece->length != std::min(wanted, piece_rows_))
          throw Error(Error::kDataLoss, "a column has too few rows");
        return piece;
      };
      const int64_t dropped = kDroppedValues / pages.values_per_row() + 1;
      while (before > 0) before -= take(std::min(before, dropped))->length;
      for (int64_t left = range_.rows.size(); left > 0; left -= piece_rows_)
        pieces.push_back(WithoutUnusedEntries(take(left), range_.rows.size()));
    } catch (...) {
      pages.RethrowFault();
      throw;
    }
    pages.Finish();
    return pieces;
  }

  // The result gives so many of the next rows.
  std::function<Array(int64_t)> OpenColumn(int leaf) {
    if (columns_.strings.contains(leaf)) {
      const std::shared_ptr<DictionaryColumn> indices = DictionaryColumn::Open(
          *reader_->parquet_reader()->RowGroup(group_), leaf);
      if (indices) return [=](int64_t rows) { return indices->Read(rows); };
    }
    const std::shared_ptr<arrow::RecordBatchReader> batches =
        Unwrap(reader_->GetRecordBatchReader({group_}, {leaf}));
    return [this, batches](int64_t rows) {
      reader_->set_batch_size(rows);
      const auto batch = Unwrap(batches->Next());
      return batch ? batch->column_data(0) : nullptr;
    };
  }

  const InputFile& file_;
  const ParquetColumns& columns_;
  const int group_;
  const RowRange& range_;
  const int64_t piece_rows_;
  ChunkPages* current_ = nullptr;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
};

}  // namespace

Pieces ReadParquetRange(const InputFile& file, const ParquetColumns& columns,
                        int group, const RowRange& range, int64_t piece_rows) {
  auto batches = RangeReader(file, columns, group, range, piece_rows).Read();
  return [batches = std::move(batches)]() mutable {
    std::shared_ptr<arrow::RecordBatch> first;
    if (batches.empty()) return first;
    first = std::move(batches.front());
    batches.pop_front();
    return first;
  };
}

}  // namespace tfdata_ext
