#include "kernels/ops/source/padded_batch.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

tf::Tensor WithZeros(const tf::Tensor& tensor, int64_t added,
                     tf::Allocator* allocator) {
  if (added == 0) return tensor;
  auto shape = tensor.shape().dim_sizes();
  shape[0] = SaturatingAdd(shape[0], added);
  tf::Tensor padded = Allocate(allocator, tensor.dtype(), shape);
  if (tensor.dtype() == tf::DT_STRING) {
    std::copy_n(tensor.flat<tf::tstring>().data(), tensor.NumElements(),
                padded.flat<tf::tstring>().data());
  } else if (padded.NumElements() > 0) {
    const auto stored = tensor.tensor_data();
    char* const rest = std::copy(stored.begin(), stored.end(),
                                 static_cast<char*>(padded.data()));
    std::memset(rest, 0, padded.tensor_data().size() - stored.size());
  }
  return padded;
}

}  // namespace

tf::Tensor PaddedBatch(const tf::Tensor& batch, int64_t rows,
                       const tf::PartialTensorShape& row_shape,
                       tf::Allocator* allocator) {
  std::vector<tf::Tensor> splits = DenseParts(batch);
  const tf::Tensor values = splits.back();
  splits.pop_back();
  Require(values.dims() > 0 && row_shape.dims() >= int64_t(splits.size()),
          "row_shapes does not fit the batch.");
  if (splits.empty())
    return WithZeros(values, rows - values.dim_size(0), allocator);

  int64_t added = rows + 1 - splits[0].NumElements();
  for (size_t level = 0; level < splits.size(); ++level) {
    const int64_t length = std::max<int64_t>(row_shape.dim_size(level), 0),
                  stored = splits[level].NumElements();
    splits[level] = WithZeros(splits[level], added, allocator);
    const auto ends = splits[level].vec<int64_t>();
    for (int64_t i = stored; i < ends.size(); ++i)
      ends(i) = ends(i - 1) + length;
    added = SaturatingMultiply(added, length);
  }
  return MakeRagged(WithZeros(values, added, allocator), splits);
}

}  // namespace tfdata_ext
