#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_ROW_CONVERTER_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_ROW_CONVERTER_H_

#include <vector>

#include "kernels/core/table/row_finder.h"
#include "kernels/ops/table/conversion.h"

namespace tfdata_ext {

// Makes a table's own tensors of the rows that a RowFinder has, packed or not,
// for one thread. Its arguments must outlive it.
class RowConverter {
 public:
  RowConverter(const ConversionPlan& plan, const RowLayout& layout)
      : plan_(plan),
        layout_(layout),
        conversion_(plan),
        targets_(plan.outputs.size()) {}

  // With `wanted`, which has a flag for each output, the others may be empty.
  std::vector<tf::Tensor> Convert(RowFinder& finder, tf::Allocator* allocator,
                                  bool as_batch,
                                  const std::vector<bool>* wanted = nullptr);

 private:
  const ConversionPlan& plan_;
  const RowLayout& layout_;
  Conversion conversion_;
  std::vector<char*> targets_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_ROW_CONVERTER_H_
