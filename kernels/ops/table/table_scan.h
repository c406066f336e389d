#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_SCAN_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_SCAN_H_

// One pass over the chosen rows of a table, for the kernel's own use.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "kernels/ops/source/source_state.h"
#include "kernels/ops/table/table_plan.h"

namespace tfdata_ext {

// Some of the chosen rows, which follow each other.
struct ScannedRows {
  // Counted among the chosen rows.
  int64_t first;
  int64_t count;
  std::vector<RowRun> runs;
  // Whatever the runs point into, but for the plan.
  std::vector<std::shared_ptr<const void>> owners;
};

// Calls `take` in order and on this thread, with at most `most_rows` at a time,
// while other threads decode. It heeds the StopScope.
void ScanTable(const TablePlan& plan, SourceState& state, int64_t most_rows,
               const std::function<void(ScannedRows)>& take);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_SCAN_H_
