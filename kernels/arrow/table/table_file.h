#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_TABLE_FILE_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_TABLE_FILE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "arrow/type_fwd.h"
#include "kernels/core/table/plan.h"

namespace tfdata_ext {

// An open file, which gives the columns that it was opened for, not validated.
// Extension types come as their storage: rebuilding one can call into Python.
class TableFile {
 public:
  using Consumer = std::function<void(const arrow::RecordBatch&)>;

  virtual ~TableFile() = default;

  // Hands over a block's rows, in order. It may be called from several threads.
  virtual void Read(int64_t block, const Consumer& consume) = 0;
};

std::unique_ptr<TableFile> OpenIpc(const std::string& path,
                                   const std::vector<ColumnPath>& columns);
std::unique_ptr<TableFile> OpenParquet(const std::string& path,
                                       const std::vector<ColumnPath>& columns);

// For each row group, the encoded size of these columns before compression.
std::vector<int64_t> ParquetRowGroupBytes(
    const std::string& path, const std::vector<ColumnPath>& columns);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_TABLE_FILE_H_
