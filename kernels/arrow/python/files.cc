// What Python asks about files while it makes a dataset.

#include <algorithm>
#include <memory>
#include <vector>

#include "arrow/array/data.h"
#include "arrow/c/bridge.h"
#include "arrow/record_batch.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/request.h"
#include "kernels/arrow/python/reply.h"
#include "kernels/arrow/table/ipc_layout.h"
#include "kernels/arrow/table/ipc_remote.h"
#include "kernels/arrow/table/normalize.h"
#include "kernels/arrow/table/table_file.h"

namespace tfdata_ext {
namespace {

// `names` ends with a null pointer.
std::vector<ColumnPath> WholeColumns(const char** names) {
  std::vector<ColumnPath> columns;
  while (*names) columns.push_back({*names++});
  return columns;
}

struct OpenTable {
  std::unique_ptr<TableFile> file;
  Normalizer normalizer;
  Pieces pieces;
};

}  // namespace

PYTHON_FUNCTION const Reply* tfdata_ext_file_digest(const char* path) {
  return Replying([&] { return Numbers{InputFile(path).Digest()}; });
}

PYTHON_FUNCTION const Reply* tfdata_ext_local_patience_milliseconds() {
  return Replying([] {
    return Numbers{int64_t(std::min(LocalPatience().count() * 1000, 1e18))};
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_scan_ipc(const char* path) {
  return Replying([&] {
    const InputFile file(path);
    const IpcLayout layout = file.object()
                                 ? RemoteIpc::Of(file.object())->layout()
                                 : IpcLayout::Of(file.Map());
    Numbers result = {layout.is_addressable, layout.has_end_marker};
    for (const IpcLayout::Batch& batch : layout.batches)
      result.insert(result.end(), {batch.rows, batch.least_bytes});
    return result;
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_parquet_bytes(const char* path,
                                                      const char** columns) {
  return Replying([&] {
    return ParquetRowGroupBytes(InputFile(path), WholeColumns(columns));
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_parquet_decoded_bytes(
    const char* path, const char** columns) {
  return Replying([&] {
    return ParquetDecodedBytes(InputFile(path), WholeColumns(columns));
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_parquet_statistics(
    const char* path, const char** columns, ArrowArray* array,
    ArrowSchema* schema) {
  return Replying([&] {
    Check(arrow::ExportRecordBatch(
        *ParquetStatistics(InputFile(path), WholeColumns(columns)), array,
        schema));
    return Numbers{};
  });
}

// Gives an address for the next three functions.
PYTHON_FUNCTION const Reply* tfdata_ext_open_table(const char* path,
                                                   bool is_parquet,
                                                   const char** columns,
                                                   bool keeps_stored_types,
                                                   int64_t piece_rows) {
  return Replying([&] {
    const ReadOptions options = {WholeColumns(columns), keeps_stored_types,
                                 piece_rows};
    auto file = (is_parquet ? OpenParquet : OpenIpc)(InputFile(path), options);
    return Numbers{reinterpret_cast<intptr_t>(new OpenTable{std::move(file)})};
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_start_block(OpenTable* table,
                                                    int64_t block,
                                                    int64_t rows) {
  return Replying([&] {
    table->pieces = table->file->Read(block, rows);
    return Numbers{};
  });
}

// Gives whether there was one.
PYTHON_FUNCTION const Reply* tfdata_ext_next_piece(OpenTable* table,
                                                   ArrowArray* array,
                                                   ArrowSchema* schema) {
  return Replying([&] {
    const auto piece = table->pieces();
    if (!piece) return Numbers{false};
    for (const auto& column : piece->column_data()) {
      if (column->length != piece->num_rows())
        throw Error(Error::kDataLoss, "its columns differ in length");
      table->normalizer.ValidateWhole(*column);
    }
    Check(arrow::ExportRecordBatch(*piece, array, schema));
    return Numbers{true};
  });
}

PYTHON_FUNCTION void tfdata_ext_close_table(OpenTable* table) { delete table; }

}  // namespace tfdata_ext
