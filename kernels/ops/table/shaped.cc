#include "kernels/ops/table/shaped.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/core/base/with_size.h"
#include "kernels/core/keys/encoded_rows.h"
#include "kernels/ops/base/guard.h"

namespace tfdata_ext {
namespace {

std::vector<int64_t> SizesOf(const tf::Tensor& tensor) {
  const auto sizes = tensor.shape().dim_sizes();
  return {sizes.begin(), sizes.end()};
}

tf::Tensor Reshaped(const tf::Tensor& tensor,
                    const std::vector<int64_t>& sizes) {
  tf::TensorShape shape;
  ThrowIfError(tf::TensorShape::BuildTensorShape(sizes, &shape));
  tf::Tensor result;
  Require(result.CopyFrom(tensor, shape), "The plan makes ",
          tensor.shape().DebugString(), " into ", shape.DebugString(), ".");
  return result;
}

tf::Tensor EvenSplits(int64_t lists, int64_t length, tf::Allocator* allocator) {
  tf::Tensor splits = Allocate(allocator, tf::DT_INT64, {lists + 1});
  int64_t* const out = splits.flat<int64_t>().data();
  for (int64_t i = 0; i <= lists; ++i) out[i] = i * length;
  return splits;
}

}  // namespace

int64_t Axes::item_count() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1},
                         SaturatingMultiply);
}

bool Axes::operator==(const Axes& other) const {
  return sizes == other.sizes &&
         std::equal(splits.begin(), splits.end(), other.splits.begin(),
                    other.splits.end(), [](const auto& a, const auto& b) {
                      return a.tensor_data() == b.tensor_data();
                    });
}

std::vector<int64_t> Axes::RowOfEachItem() const {
  const int64_t inner = sizes[0] ? item_count() / sizes[0] : 0;
  std::vector<int64_t> result;
  for (int64_t row = 0; row < rows(); ++row) {
    int64_t end = row + 1;
    for (const tf::Tensor& level : splits) end = level.vec<int64_t>()(end);
    result.resize(end * inner, row);
  }
  return result;
}

Shaped Shaped::Of(const tf::Tensor& batch) {
  Shaped shaped = {DenseParts(batch)};
  shaped.values = std::move(shaped.splits.back());
  shaped.splits.pop_back();
  Require(shaped.values.dims() > 0, "The plan takes rows from a scalar.");
  return shaped;
}

Axes Shaped::axes() const { return {splits, SizesOf(values)}; }

tf::Tensor Shaped::Packed(bool as_batch) && {
  if (!as_batch && splits.empty()) {
    const std::vector<int64_t> sizes = SizesOf(values);
    return Reshaped(values, {sizes.begin() + 1, sizes.end()});
  }
  if (!as_batch) splits.erase(splits.begin());
  return splits.empty() ? std::move(values)
                        : MakeRagged(std::move(values), splits);
}

Axes Within(const Axes& inner, const Axes& outer, tf::Allocator* allocator) {
  Axes axes = outer;
  if (inner.splits.empty()) {
    axes.sizes.insert(axes.sizes.end(), inner.sizes.begin() + 1,
                      inner.sizes.end());
    return axes;
  }
  int64_t lists = outer.sizes[0];
  for (size_t axis = 1; axis < outer.sizes.size(); ++axis) {
    axes.splits.push_back(EvenSplits(lists, outer.sizes[axis], allocator));
    lists *= outer.sizes[axis];
  }
  axes.splits.insert(axes.splits.end(), inner.splits.begin(),
                     inner.splits.end());
  axes.sizes = inner.sizes;
  return axes;
}

Shaped Arranged(Shaped rows, const Axes& outer, tf::Allocator* allocator) {
  if (outer.rank() == 1) return rows;
  Axes axes = Within(rows.axes(), outer, allocator);
  return {std::move(axes.splits), Reshaped(rows.values, axes.sizes)};
}

tf::Tensor TakeRows(const tf::Tensor& tensor, const std::vector<int64_t>& rows,
                    std::string_view padding, tf::Allocator* allocator) {
  std::vector<int64_t> sizes = SizesOf(tensor);
  sizes[0] = rows.size();
  tf::Tensor result = Allocate(allocator, tensor.dtype(), sizes);
  if (result.NumElements() == 0) return result;
  const int64_t width = result.NumElements() / rows.size();
  if (tensor.dtype() == tf::DT_STRING) {
    const auto* const from = static_cast<const tf::tstring*>(tensor.data());
    auto* const to = static_cast<tf::tstring*>(result.data());
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] >= 0)
        std::copy_n(from + rows[i] * width, width, to + i * width);
    }
    return result;
  }
  const int64_t row_bytes = width * tf::DataTypeSize(tensor.dtype());
  const auto* const from = static_cast<const char*>(tensor.data());
  auto* const to = static_cast<char*>(result.data());
  Tile(padding, to, rows.size() * row_bytes);
  WithSize(row_bytes, [&](auto bytes) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] >= 0)
        std::memcpy(to + i * bytes, from + rows[i] * bytes, bytes);
    }
  });
  return result;
}

Shaped Spread(Shaped rows, const std::vector<bool>& has_row,
              std::string_view padding, tf::Allocator* allocator) {
  std::vector<int64_t> sources;
  sources.reserve(has_row.size() + 1);
  int64_t next = 0;
  if (rows.splits.empty()) {
    for (const bool is_row : has_row) sources.push_back(is_row ? next++ : -1);
    return {{}, TakeRows(rows.values, sources, padding, allocator)};
  }
  sources.push_back(0);
  for (const bool is_row : has_row) sources.push_back(next += is_row);
  rows.splits[0] = TakeRows(rows.splits[0], sources, {}, allocator);
  return rows;
}

}  // namespace tfdata_ext
