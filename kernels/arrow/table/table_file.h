#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_TABLE_FILE_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_TABLE_FILE_H_

// The one reader of blocks. The kernel converts what it gives, and Python
// filters it and estimates its size.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "arrow/type_fwd.h"
#include "kernels/arrow/io/input_file.h"
#include "kernels/arrow/table/page_memory.h"
#include "kernels/core/base/origin.h"
#include "kernels/core/order/span.h"
#include "kernels/core/table/plan.h"

namespace tfdata_ext {

struct ReadOptions {
  std::vector<ColumnPath> columns;
  // Otherwise extension types come as their storage, and Parquet's columns as
  // Parquet has them. Only for Python's threads: rebuilding a type may call it.
  bool keeps_stored_types = false;
  // For Parquet, of which only a sample is then likely to be read. Zero leaves
  // it to the reader.
  int64_t piece_rows = 0;
  // For Parquet: by our own decoder where it suits. Long strings are then
  // views.
  bool decodes_directly = false;
  // Whether local IPC may be read where it lies, by a caller that checks its
  // `origin` afterwards. Arrow's own functions trust validated offsets to stay.
  bool reads_in_place = false;
};

// Some of a row group's rows, which are read without those before them.
struct RowRange {
  Span rows;
  // Whether the rows after them are likely to be read next.
  bool is_continued;
  // Both may be null for all rows of a row group.
  PageStarts* starts;
  FetchedAhead* fetched;
};

// Gives a block's rows in order, not validated, and then null.
using Pieces = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// It may be read from several threads, and must outlive its Pieces.
class TableFile {
 public:
  explicit TableFile(const InputFile& file) : file_bytes_(file.size()) {}
  virtual ~TableFile() = default;

  // No piece is empty. It is damage if they do not add up to `rows`. With
  // `slice_rows`, the block is large and will be held only so many at a time.
  Pieces Read(int64_t block, int64_t rows, int64_t slice_rows = 0);
  // Only for Parquet.
  Pieces Read(int64_t block, const RowRange& range);

  // Null unless the pieces point into a mapped file.
  virtual std::shared_ptr<const Origin> origin() const { return nullptr; }

 private:
  virtual Pieces Decode(int64_t block, int64_t slice_rows) = 0;
  virtual Pieces DecodeRange(int64_t block, const RowRange& range);

  const int64_t file_bytes_;
};

std::unique_ptr<TableFile> OpenIpc(const InputFile& file,
                                   const ReadOptions& options);
std::unique_ptr<TableFile> OpenParquet(const InputFile& file,
                                       const ReadOptions& options);

// For each row group, the encoded size of these columns before compression.
std::vector<int64_t> ParquetRowGroupBytes(
    const InputFile& file, const std::vector<ColumnPath>& columns);

// As DecodedRowGroupBytes.
std::vector<int64_t> ParquetDecodedBytes(
    const InputFile& file, const std::vector<ColumnPath>& columns);

// A row for each of a Parquet file's row groups. For each of these columns it
// has three: the least value, the greatest and the count of nulls, or else
// null.
std::shared_ptr<arrow::RecordBatch> ParquetStatistics(
    const InputFile& file, const std::vector<ColumnPath>& columns);

// The Pieces of a block that is one batch.
Pieces OnePiece(std::shared_ptr<arrow::RecordBatch> batch);
// The same Pieces, with the checks of TableFile::Read.
Pieces Counted(Pieces pieces, int64_t rows);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_TABLE_FILE_H_
