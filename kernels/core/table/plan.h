#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_PLAN_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/base/number.h"

namespace tfdata_ext {

// A column, then a member for each struct on the way.
using ColumnPath = std::vector<std::string>;

// One level of lists.
struct Dimension {
  static constexpr int64_t kFree = -1;

  int64_t size = kFree;
  // The type itself has this size, so a null list is a list of nulls.
  bool is_fixed = false;
};

// How to make a tensor from the values at the end of one path into a column.
struct Leaf {
  // Throws if the fields contradict each other.
  void Validate() const;

  // Whether every list at this level must have the declared size.
  bool IsUniform(int depth) const {
    return dimensions[depth].is_fixed ||
           (dimensions[depth].size != Dimension::kFree && !pad);
  }
  // The number of levels up to the last one whose lists may differ in length.
  int UnevenLevels() const;

  // The name that the user selected.
  std::string label;
  ColumnPath path;
  std::vector<Dimension> dimensions;
  DType dtype = DType::kFloat32;

  // Gives whether each value is null, instead of the value.
  bool marks_nulls = false;
  // Not ragged: lists are padded, or else must have one length.
  bool is_dense = false;
  bool truncates = false;
  // The bytes of one value of `dtype`. With a fill, a null list is empty.
  std::optional<std::string> fill;
  std::optional<std::string> pad;
  int64_t pad_multiple = 1;

  // If not empty, the last level holds a tensor of this shape, whose axes are
  // these many values apart.
  std::vector<int64_t> tensor_shape;
  std::vector<int64_t> tensor_strides;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_PLAN_H_
