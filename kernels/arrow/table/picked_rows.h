#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_PICKED_ROWS_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_PICKED_ROWS_H_

// Copies that let go of the memory of rows that are not wanted.

#include <cstdint>
#include <memory>
#include <vector>

#include "arrow/type_fwd.h"

namespace tfdata_ext {

// The rows rise, and there is at least one. The batch need not be validated.
std::shared_ptr<arrow::RecordBatch> PickedRows(
    const arrow::RecordBatch& batch, const std::vector<uint32_t>& rows);

// Decodes a dictionary that has more entries than the `rows` which share it,
// and copies valid views out of buffers that hold much else.
std::shared_ptr<arrow::ArrayData> WithoutUnusedEntries(
    std::shared_ptr<arrow::ArrayData> array, int64_t rows);

// Of the views themselves, and of the strings that they refer to.
int64_t BytesOfViews(const arrow::ArrayData& views);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_PICKED_ROWS_H_
