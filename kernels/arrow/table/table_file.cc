#include "kernels/arrow/table/table_file.h"

#include <utility>

#include "arrow/record_batch.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {

Pieces TableFile::Read(int64_t block, int64_t rows) {
  return Counted(Decode(block), rows);
}

Pieces OnePiece(std::shared_ptr<arrow::RecordBatch> batch) {
  return [batch = std::move(batch)]() mutable { return std::move(batch); };
}

Pieces Counted(Pieces pieces, int64_t rows) {
  return [pieces = std::move(pieces), rows, seen = int64_t{0}]() mutable {
    auto piece = pieces();
    while (piece && piece->num_rows() == 0) piece = pieces();
    if (!piece && seen != rows)
      throw Error(Error::kDataLoss, "it has only ", seen, " rows");
    if (piece && piece->num_rows() > rows - seen)
      throw Error(Error::kDataLoss, "it has more rows than its header says");
    if (piece) seen += piece->num_rows();
    return piece;
  };
}

}  // namespace tfdata_ext
