#include "kernels/arrow/table/table_file.h"

#include <algorithm>
#include <utility>

#include "arrow/record_batch.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

// Parquet's readers reword what they catch, so the pool is asked whether memory
// ran out. That passes, unless no file of this size could need so much.
template <typename Action>
auto Decoding(int64_t file_bytes, Action action) {
  constexpr int64_t kAlwaysPlausible = 256 << 20, kPlausibleExpansion = 1024;
  TakeRefusedBytes();
  try {
    return action();
  } catch (...) {
    const int64_t refused = TakeRefusedBytes();
    if (refused > std::max(kAlwaysPlausible,
                           SaturatingMultiply(file_bytes, kPlausibleExpansion)))
      throw Error(Error::kDataLoss, "it claims a buffer of ", refused,
                  " bytes");
    throw refused ? OutOfMemoryError() : CurrentError();
  }
}

}  // namespace

Pieces TableFile::Read(int64_t block, int64_t rows, int64_t slice_rows) {
  Pieces pieces =
      Decoding(file_bytes_, [&] { return Decode(block, slice_rows); });
  return Counted(
      [this, pieces = std::move(pieces)] {
        return Decoding(file_bytes_, std::cref(pieces));
      },
      rows);
}

Pieces TableFile::Read(int64_t block, const RowRange& range) {
  return Counted(
      Decoding(file_bytes_, [&] { return DecodeRange(block, range); }),
      range.rows.size());
}

Pieces TableFile::DecodeRange(int64_t, const RowRange&) {
  throw std::logic_error("A record batch is decoded whole.");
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
