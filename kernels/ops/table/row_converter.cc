#include "kernels/ops/table/row_converter.h"

namespace tfdata_ext {

std::vector<tf::Tensor> RowConverter::Convert(RowFinder& finder,
                                              tf::Allocator* allocator,
                                              bool as_batch,
                                              const std::vector<bool>* wanted) {
  const int count = plan_.outputs.size();
  bool unpacks = !wanted;
  for (int i = 0; i < count && !unpacks; ++i)
    unpacks = (*wanted)[i] && layout_.HasOutput(i);
  const char* const* packed = unpacks ? finder.PackedRows() : nullptr;
  std::vector<tf::Tensor> tensors(count);
  for (int i = 0; i < count; ++i) {
    const ConversionPlan::Output& output = plan_.outputs[i];
    if (packed && layout_.HasOutput(i)) {
      const int64_t sizes[] = {finder.count(), output.leaf_count};
      const absl::Span<const int64_t> shape(sizes + !as_batch,
                                            as_batch + output.is_stack);
      tensors[i] =
          Allocate(allocator, output.dtype, shape, plan_.max_tensor_bytes);
      targets_[i] = static_cast<char*>(tensors[i].data());
    } else if (!wanted || (*wanted)[i]) {
      tensors[i] =
          conversion_.ConvertOutput(output, finder.rows(), allocator, as_batch);
    }
  }
  if (packed) layout_.Unpack(packed, finder.count(), targets_.data());
  return tensors;
}

}  // namespace tfdata_ext
