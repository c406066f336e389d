#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_DICTIONARY_COLUMN_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_DICTIONARY_COLUMN_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "arrow/type_fwd.h"
#include "parquet/column_reader.h"
#include "parquet/file_reader.h"

namespace tfdata_ext {

// Whether the footer says that every page holds indices into a dictionary.
bool HoldsOnlyIndices(const parquet::ColumnChunkMetaData& chunk);

// A Parquet column of strings as indices into its dictionary page, which all
// pieces share. libparquet's own way to keep a dictionary hashes it, copies it
// for each piece, and renumbers one that repeats a value.
class DictionaryColumn {
 public:
  // Null unless every page of this column, which is not nested, holds indices.
  static std::unique_ptr<DictionaryColumn> Open(parquet::RowGroupReader& group,
                                                int column);

  // Fewer at the end.
  std::shared_ptr<arrow::ArrayData> Read(int64_t rows);

 private:
  std::shared_ptr<parquet::ColumnReader> reader_;
  std::shared_ptr<arrow::ArrayData> dictionary_;
  std::vector<int16_t> levels_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_DICTIONARY_COLUMN_H_
