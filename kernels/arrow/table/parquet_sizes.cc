// A shuffle's windows follow these estimates, so they must stay the same in
// later releases.

#include <algorithm>

#include "arrow/type_traits.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/dictionary_column.h"
#include "kernels/arrow/table/parquet_range.h"
#include "kernels/core/base/limits.h"
#include "parquet/size_statistics.h"
#include "parquet/statistics.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kOffsetBytes = 4;

int64_t ValueBytes(const parquet::ColumnDescriptor& column) {
  if (const auto& type = column.logical_type(); type->is_int())
    return static_cast<const parquet::IntLogicalType&>(*type).bit_width() / 8;
  if (column.logical_type()->is_decimal()) return 16;
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return 1;
    case parquet::Type::INT32:
    case parquet::Type::FLOAT:
      return 4;
    case parquet::Type::BYTE_ARRAY:
      return kOffsetBytes;
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return std::max(column.type_length(), 0);
    default:
      return 8;
  }
}

// Of text whose dictionary is expanded. Where the writer has not stated it, as
// DuckDB does not, the least and greatest values stand for all.
int64_t ExpandedBytes(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t stored = chunk.total_uncompressed_size();
  const auto sizes = chunk.size_statistics();
  if (sizes && sizes->unencoded_byte_array_data_bytes)
    return *sizes->unencoded_byte_array_data_bytes;
  const auto values = chunk.statistics();
  if (!chunk.has_dictionary_page() || !values || !values->HasMinMax())
    return stored;
  const int64_t length =
      (values->EncodeMin().size() + values->EncodeMax().size()) / 2;
  return std::max(
      stored,
      SaturatingMultiply(std::max<int64_t>(chunk.num_values(), 0), length));
}

int64_t DecodedBytes(const parquet::RowGroupMetaData& group, int leaf) {
  const parquet::ColumnDescriptor& column = *group.schema()->Column(leaf);
  const int64_t rows = std::max<int64_t>(group.num_rows(), 0);
  const bool is_text = column.physical_type() == parquet::Type::BYTE_ARRAY,
             is_listed = column.max_repetition_level() > 0;
  if (!is_text && !is_listed)
    return SaturatingMultiply(rows, ValueBytes(column));

  const auto chunk = group.ColumnChunk(leaf);
  int64_t text = is_text ? chunk->total_uncompressed_size() : 0;
  const bool keeps_dictionary = column.path()->ToDotVector().size() == 1 &&
                                !is_listed && HoldsOnlyIndices(*chunk);
  if (is_text && !keeps_dictionary) text = ExpandedBytes(*chunk);
  return SaturatingAdd(
      SaturatingAdd(std::max<int64_t>(text, 0),
                    SaturatingMultiply(rows, is_listed * kOffsetBytes)),
      SaturatingMultiply(std::max(chunk->num_values(), rows),
                         ValueBytes(column)));
}

}  // namespace

std::vector<int64_t> DecodedRowGroupBytes(const ParquetColumns& columns) {
  std::vector<int64_t> bytes;
  for (int index = 0; index < columns.metadata->num_row_groups(); ++index) {
    const auto group = columns.metadata->RowGroup(index);
    int64_t selected = 0, all = 0;
    for (int leaf = 0; leaf < columns.metadata->num_columns(); ++leaf) {
      int64_t own = 0;
      try {
        own = DecodedBytes(*group, leaf);
      } catch (const parquet::ParquetException&) {
        // It is encrypted or damaged, which is for whoever reads it to say.
      }
      all = SaturatingAdd(all, own);
      if (std::ranges::binary_search(columns.leaves, leaf))
        selected = SaturatingAdd(selected, own);
    }
    bytes.insert(bytes.end(), {selected, all});
  }
  return bytes;
}

}  // namespace tfdata_ext
