#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_PARQUET_RANGE_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_PARQUET_RANGE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/direct_column.h"
#include "kernels/arrow/table/table_file.h"
#include "parquet/metadata.h"
#include "parquet/properties.h"

namespace tfdata_ext {

// What is read of a Parquet file, and how.
struct ParquetColumns {
  std::shared_ptr<parquet::FileMetaData> metadata;
  parquet::ReaderProperties properties{DecodePool()};
  parquet::ArrowReaderProperties arrow_properties;
  // The stored columns, rising.
  std::vector<int> leaves;
  // The names of those that are strings and not nested.
  std::map<int, std::string> strings;
  // Those that our own decoder may take.
  std::map<int, DirectColumn::Kind> direct;
};

// For each row group, two estimates of its decoded size: of these columns, and
// of all.
std::vector<int64_t> DecodedRowGroupBytes(const ParquetColumns& columns);

// Decodes part of a row group, in pieces of up to `piece_rows`. It takes one
// column at a time, so that only one dictionary and page are in memory.
Pieces ReadParquetRange(const InputFile& file, const ParquetColumns& columns,
                        int group, const RowRange& range, int64_t piece_rows);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_PARQUET_RANGE_H_
