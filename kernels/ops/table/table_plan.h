#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_PLAN_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_PLAN_H_

#include <cstdint>
#include <vector>

#include "kernels/arrow/table/block_reader.h"
#include "kernels/core/table/table_index.h"
#include "kernels/ops/table/conversion.h"

namespace tfdata_ext {

// Which rows of which files become which tensors, from the message that
// `_tables/items.py` declares.
class TablePlan {
 public:
  // It rises only when a field changes its meaning.
  static constexpr int64_t kVersion = 1;

  // Throws unless the fields agree with each other.
  TablePlan(const Message& plan, const PlanTensors& tensors, bool is_in_memory);

  // It points into this plan.
  RowSelection Selection() const;

  const ConversionPlan conversion;
  const bool is_addressable;
  const int64_t pool_bytes;
  std::vector<FileInfo> files;
  std::vector<BlockInfo> blocks;
  std::vector<TableIndex::BlockSize> block_sizes;

 private:
  void ReadFiles(const Message& plan, const PlanTensors& tensors,
                 bool is_in_memory);
  void ReadAdjustments(const Message& plan, const PlanTensors& tensors);
  void ReadStoredPaths(const Message& group);
  void ReadBlocks(const Message& plan, const PlanTensors& tensors);

  // The selected rows are `row_map_` or, if that is empty, a range.
  const int64_t first_row_;
  const int64_t row_count_;
  const tf::Tensor row_map_;
  // Then it has a bit for each row from `first_row_` on.
  const bool row_map_is_flags_;
  int64_t stored_rows_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_PLAN_H_
