#include "kernels/arrow/table/direct_column.h"

#include <algorithm>

#include "arrow/array/data.h"
#include "arrow/type.h"
#include "arrow/type_traits.h"
#include "arrow/util/bit_util.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "parquet/column_page.h"
#include "parquet/statistics.h"

namespace tfdata_ext {
namespace {

using Bytes = std::shared_ptr<arrow::Buffer>;
using parquet::Encoding;

// Below these, and among many nulls, libparquet is as fast.
constexpr int64_t kLongListValues = 24, kLongStringBytes = 128;
// A footer may claim any count.
constexpr double kMaxReservedBytes = 1 << 28;

// Zero unless Arrow's values are the stored bytes.
int StoredBytes(const arrow::DataType& type, parquet::Type::type stored) {
  if (stored == parquet::Type::BYTE_ARRAY)
    return arrow::is_base_binary_like(type.id()) ? ColumnShape::kStrings : 0;
  const int bytes =
      stored == parquet::Type::INT32 || stored == parquet::Type::FLOAT    ? 4
      : stored == parquet::Type::INT64 || stored == parquet::Type::DOUBLE ? 8
                                                                          : 0;
  return arrow::is_primitive(type.id()) && type.byte_width() == bytes ? bytes
                                                                      : 0;
}

Bytes Validity(const std::vector<Span>& nulls, int64_t count) {
  if (nulls.empty()) return nullptr;
  const Bytes bits = Unwrap(arrow::AllocateBitmap(count, DecodePool()));
  std::fill_n(bits->mutable_data(), bits->size(), 0xff);
  for (const Span& span : nulls)
    arrow::bit_util::SetBitsTo(bits->mutable_data(), span.begin, span.size(),
                               false);
  return bits;
}

Bytes ValuesOf(const PageContents& page) {
  const auto whole = std::const_pointer_cast<arrow::Buffer>(
      std::static_pointer_cast<const arrow::Buffer>(page.owner));
  if (!whole) return std::make_shared<arrow::Buffer>("");
  return arrow::SliceBuffer(whole, page.values.data() - whole->data_as<char>(),
                            page.values.size());
}

bool HasKnownValues(const parquet::Page& page) {
  const Encoding::type encoding =
      page.type() == parquet::PageType::DICTIONARY_PAGE
          ? static_cast<const parquet::DictionaryPage&>(page).encoding()
          : static_cast<const parquet::DataPage&>(page).encoding();
  return encoding == Encoding::PLAIN ||
         encoding == Encoding::PLAIN_DICTIONARY ||
         encoding == Encoding::RLE_DICTIONARY;
}

void ExpectRows(const DecodedRows& decoded, int64_t rows) {
  if (decoded.rows != rows)
    throw Error(Error::kDataLoss, "a column has too few rows");
}

}  // namespace

std::optional<DirectColumn::Kind> DirectColumn::Kind::Of(
    const parquet::arrow::SchemaField& field,
    const parquet::SchemaDescriptor& schema) {
  const bool is_list = field.field->type()->id() == arrow::Type::LIST;
  const auto& leaf = is_list ? field.children.at(0) : field;
  if (!leaf.is_leaf()) return std::nullopt;
  const parquet::ColumnDescriptor& column = *schema.Column(leaf.column_index);
  const ColumnShape shape = {
      StoredBytes(*leaf.field->type(), column.physical_type()),
      leaf.field->nullable(), is_list, is_list && field.field->nullable()};
  const bool has_strings = shape.value_bytes == ColumnShape::kStrings;
  if (shape.value_bytes == 0 || (has_strings && is_list) ||
      column.max_repetition_level() != is_list ||
      column.max_definition_level() !=
          shape.has_null_values + is_list + shape.has_null_lists)
    return std::nullopt;
  const auto values = has_strings ? arrow::binary_view() : leaf.field->type();
  return Kind{leaf.column_index, field.field->name(), shape,
              is_list ? field.field->type() : values, values};
}

bool DirectColumn::Kind::Suits(const parquet::ColumnChunkMetaData& chunk,
                               int64_t rows) const {
  const auto& encodings = chunk.encodings();
  const auto has = [&](Encoding::type encoding) {
    return std::ranges::count(encodings, encoding);
  };
  // Beside RLE, writers list BIT_PACKED for levels that they do not store.
  const int64_t known = has(Encoding::PLAIN) + has(Encoding::PLAIN_DICTIONARY) +
                        has(Encoding::RLE_DICTIONARY),
                of_levels = has(Encoding::RLE)
                                ? has(Encoding::RLE) + has(Encoding::BIT_PACKED)
                                : 0;
  if (known == 0 || known + of_levels != encodings.size()) return false;
  if (shape.value_bytes == ColumnShape::kStrings)
    return chunk.total_uncompressed_size() / kLongStringBytes >= rows;
  if (shape.is_list && chunk.num_values() / kLongListValues < rows)
    return false;
  if (!shape.has_null_values) return true;
  const auto statistics = chunk.encoded_statistics();
  return statistics && statistics->has_null_count &&
         statistics->null_count <= chunk.num_values() / 100;
}

DirectColumn::DirectColumn(const Kind& kind, ChunkPages& pages,
                           const parquet::ReaderProperties& properties)
    : kind_(kind),
      values_per_row_(pages.values_per_row()),
      pages_(pages.MakeReader(properties,
                              kind.shape.value_bytes == ColumnShape::kStrings
                                  ? ChunkPages::kKeepsAll
                                  : ChunkPages::kKeepsDictionary)),
      decoder_(kind.shape, [this, &pages]() -> std::optional<PageContents> {
        const auto page = pages_->NextPage();
        if (!page) return std::nullopt;
        const auto contents = pages.ContentsOf(*page);
        if (!contents || !HasKnownValues(*page)) {
          throw Error(Error::kDataLoss,
                      "a page has an encoding that its footer does not list");
        }
        return contents;
      }) {}

std::shared_ptr<arrow::ArrayData> DirectColumn::Read(int64_t rows) {
  const int size = kind_.shape.value_bytes;
  const std::shared_ptr<arrow::ResizableBuffer> values =
      Unwrap(arrow::AllocateResizableBuffer(
          std::min(rows * values_per_row_ * size, kMaxReservedBytes),
          DecodePool()));
  DecodedRows decoded = decoder_.Read(rows, [&](int64_t bytes) {
    if (bytes > values->size()) Check(values->Resize(bytes + bytes / 4));
    return values->mutable_data_as<char>();
  });
  ExpectRows(decoded, rows);
  const int64_t bytes = decoded.slots * size;
  Check(
      values->Resize(bytes, /*shrink_to_fit=*/bytes < values->size() / 4 * 3));

  arrow::BufferVector buffers = {Validity(decoded.null_slots, decoded.slots),
                                 values};
  if (size == ColumnShape::kStrings) {
    for (const PageContents& page : decoded.pages)
      buffers.push_back(ValuesOf(page));
  }
  const auto slots =
      arrow::ArrayData::Make(kind_.value_type, decoded.slots, buffers);
  if (!kind_.shape.is_list) return slots;
  return arrow::ArrayData::Make(
      kind_.type, rows,
      {Validity(decoded.null_lists, rows),
       arrow::Buffer::FromVector(std::move(decoded.offsets))},
      {slots});
}

void DirectColumn::Skip(int64_t rows) {
  if (rows > 0) ExpectRows(decoder_.Read(rows, nullptr), rows);
}

}  // namespace tfdata_ext
