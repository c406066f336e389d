#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_GATHER_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_GATHER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/core/base/limits.h"
#include "kernels/core/table/column.h"
#include "kernels/core/table/plan.h"
#include "kernels/core/table/values.h"

namespace tfdata_ext {

// Turns rows of one leaf into the contents of a tensor, in two steps so that
// the caller can allocate between them. It keeps its buffers for the next use.
// Both steps throw an Error that names the file, column and row of a bad value.
class Gather {
 public:
  explicit Gather(int64_t max_bytes = kMaxTensorBytes)
      : max_bytes_(max_bytes) {}

  // Finds the values and their shape. `leaf` and `rows` must last until Write.
  void Measure(const Leaf& leaf, int column, const std::vector<RowRun>& rows);

  // The number of row splits. A dense result has none.
  int ragged_rank() const { return leaf_->is_dense ? 0 : uneven_levels_; }
  const std::vector<int64_t>& splits(int level) const { return splits_[level]; }
  // Of the dense tensor, with the rows first, or of the ragged one's values.
  const std::vector<int64_t>& shape() const { return shape_; }

  const std::vector<ValueRun>& runs() const { return runs_; }

  // Fills `out` as WriteValues does. Only what has no lists may have a stride.
  void Write(void* out, int64_t stride = 1);

 private:
  void MeasureRows(const Leaf& leaf, int column,
                   const std::vector<RowRun>& rows);
  bool HoldsValues(const Node* node) const;
  void Visit(const Node* node, int64_t start, int64_t count, int depth);
  void VisitPresent(const Node* node, int64_t start, int64_t count, int depth);
  void VisitLists(const Node* node, int64_t first, int64_t count, int depth);
  void VisitTensor(const Node* node, int64_t start, int axis);
  void VisitNulls(int64_t count, int depth);
  int64_t CheckedLength(int64_t length, int depth) const;
  void AddLists(int64_t count, int64_t length, int depth);
  void AddValues(const Node* node, int64_t start, int64_t count);
  void Charge(int64_t count, int64_t bytes_each);
  void FindShape(int64_t row_count);

  void WriteRows(void* out, int64_t stride);
  void WriteFromOperands(void* out, int64_t stride);
  char* WritePadded(int depth, int64_t list, char* out);
  void WriteNextValues(int64_t count, void* out);

  [[noreturn]] void ThrowForFirstBadRow(const ValueFault& fault) const;

  const int64_t max_bytes_;
  const Leaf* leaf_ = nullptr;
  int column_ = 0;
  const std::vector<RowRun>* rows_ = nullptr;
  int uneven_levels_ = 0;
  int value_size_ = 0;
  bool is_transposed_ = false;
  bool reads_text_ = false;
  int64_t charged_bytes_ = 0;

  std::vector<ValueRun> runs_;
  std::vector<std::vector<int64_t>> splits_;
  std::vector<int64_t> shape_;
  // For each level, the padded length, and the values in one of its items.
  std::vector<int64_t> extents_;
  std::vector<int64_t> item_sizes_;
  size_t next_run_ = 0;

  std::unique_ptr<Gather> operand_gather_;
  std::vector<std::byte> operand_values_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_GATHER_H_
