#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_CONVERSION_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_CONVERSION_H_

// The one conversion from rows of Arrow data to tensors.

#include <string_view>
#include <vector>

#include "kernels/core/table/gather.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {

// The plan in an op's attrs, which have an entry for each leaf:
//   leaf_outputs       the output it belongs to, counting up from 0
//   leaf_path_lengths  how many of leaf_path_names are its path
//   leaf_flags         a sum of Flags
//   leaf_sizes         the size of each level of lists, unknown if free
//   leaf_fixed_levels  a bit for each level whose type has that size
//   leaf_tensor_shapes, leaf_tensor_axes
//                      the stored shape of a tensor in the last level, and the
//                      stored axis for each axis of the result
// The others are the fields of Leaf. Saved graphs hold all of these.
struct ConversionPlan {
  enum Flags {
    kMarksNulls = 1,
    kDense = 2,
    kTruncates = 4,
    kHasFill = 8,
    kHasPad = 16,
    // The leaf is one of the columns of its output.
    kStacked = 32,
  };

  struct Output {
    int first_leaf;
    int leaf_count;
    bool is_stack;
    tf::DataType dtype;
  };

  // Throws unless the attrs agree with each other and with output_types.
  ConversionPlan(const tf::NodeDef& def, bool is_batched);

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
  void WriteStrings(const Leaf& leaf, tf::Tensor* tensor);

  const ConversionPlan& plan_;
  Gather gather_;
  std::vector<std::string_view> strings_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_CONVERSION_H_
