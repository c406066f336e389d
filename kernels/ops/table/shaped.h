#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_SHAPED_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_SHAPED_H_

// Rearranges the rows of a batch, whether it is dense or ragged.

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {

// How a flat run of items is arranged: as a ragged tensor's values would be.
struct Axes {
  int64_t rows() const {
    return splits.empty() ? sizes[0] : splits[0].NumElements() - 1;
  }
  int64_t item_count() const;
  int rank() const { return splits.size() + sizes.size(); }
  bool operator==(const Axes& other) const;
  // For each item, the row that it is in.
  std::vector<int64_t> RowOfEachItem() const;

  std::vector<tf::Tensor> splits;
  std::vector<int64_t> sizes;
};

// A batch that has been taken apart. A dense one has no splits.
struct Shaped {
  static Shaped Of(const tf::Tensor& batch);

  // Those of its values.
  Axes axes() const;
  // As tf.data carries it. Without `as_batch`, its only row.
  tf::Tensor Packed(bool as_batch) &&;

  std::vector<tf::Tensor> splits;
  tf::Tensor values;
};

// `outer` take the place of the first axis, which has a row for each item.
Axes Within(const Axes& inner, const Axes& outer, tf::Allocator* allocator);
Shaped Arranged(Shaped rows, const Axes& outer, tf::Allocator* allocator);

// These rows of a dense tensor. A negative one is padding: empty strings, or
// `padding` again and again.
tf::Tensor TakeRows(const tf::Tensor& tensor, const std::vector<int64_t>& rows,
                    std::string_view padding, tf::Allocator* allocator);

// The rows in order at the places that are flagged, and padding or empty lists
// at the others.
Shaped Spread(Shaped rows, const std::vector<bool>& has_row,
              std::string_view padding, tf::Allocator* allocator);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_SHAPED_H_
