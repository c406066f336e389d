#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_CONVERSION_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_CONVERSION_H_

// The one conversion from rows of Arrow data to tensors.

#include <optional>
#include <string_view>
#include <vector>

#include "kernels/core/base/heap_anchors.h"
#include "kernels/core/base/message.h"
#include "kernels/core/table/gather.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {

// These throw for a type that no column has. A message has one as its "dtype".
DType ToDType(tf::DataType dtype);
tf::DataType TypeOf(const Message& message);

// The tensors that came with a plan, whose fields refer to them by number.
struct PlanTensors {
  // Throws unless there is one of this type and rank.
  const tf::Tensor& Get(const Message& number, tf::DataType dtype,
                        int rank) const;

  std::vector<tf::Tensor> tensors;
};

// The "leaves" and "outputs" of a plan, as `_columns/leaves.py` declares them.
struct ConversionPlan {
  struct Output {
    int first_leaf;
    int leaf_count;
    bool is_stack;
    tf::DataType dtype;
    // Leaves that belong to no tensor, and that this output reads.
    std::vector<Leaf::Operand> operands;
  };

  // Throws unless the fields agree with each other.
  ConversionPlan(const Message& plan, const PlanTensors& tensors);
  // Its leaves point at each other.
  ConversionPlan(const ConversionPlan&) = delete;

  // As the dataset has to declare them.
  tf::DataTypeVector OutputTypes(bool is_batched) const;

  std::vector<Leaf> leaves;
  std::vector<Output> outputs;
  // No limit holds for a table that is loaded as one batch.
  int64_t max_tensor_bytes;
};

class Conversion {
 public:
  explicit Conversion(const ConversionPlan& plan)
      : plan_(plan), gather_(plan.max_tensor_bytes) {}

  // Without `as_batch` there is one row, and no dimension for it.
  tf::Tensor ConvertOutput(const ConversionPlan::Output& output,
                           const std::vector<RowRun>& rows,
                           tf::Allocator* allocator, bool as_batch);

 private:
  // These take the output's first leaf as it has been measured.
  std::optional<tf::Tensor> InPlace(const ConversionPlan::Output& output,
                                    absl::Span<const int64_t> shape);
  void Write(const ConversionPlan::Output& output,
             const std::vector<RowRun>& rows, tf::Tensor* values);
  void WriteStrings(const Leaf& leaf, tf::Tensor* tensor);

  const ConversionPlan& plan_;
  Gather gather_;
  std::vector<std::string_view> strings_;
  HeapAnchors anchors_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_CONVERSION_H_
