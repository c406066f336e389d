#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_LIST_READER_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_LIST_READER_H_

#include <cstdint>
#include <memory>

#include "kernels/core/table/row_finder.h"
#include "kernels/ops/table/table_items.h"

namespace tfdata_ext {

// For a table that has `lists`. `epoch_key` fixes the samples. The others must
// outlive the reader.
std::unique_ptr<ItemReader> MakeListReader(const TableView& table,
                                           const RowLayout& layout,
                                           BlockCache& cache,
                                           uint64_t epoch_key);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_LIST_READER_H_
