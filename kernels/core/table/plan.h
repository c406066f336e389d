#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_PLAN_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_PLAN_H_

#include <cstdint>
#include <memory>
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

class Derivation;
class StringIndex;

// How values become ids. Id 0 is null, the next `unknown` are for values that
// are not listed, and `values` follow. With no unknown ids they count from 0.
struct Coding {
  int64_t first_id() const { return unknown ? unknown + 1 : 0; }

  // By their text: see texts.h.
  std::shared_ptr<const StringIndex> values;
  int64_t unknown = 1;
  // The hash of tf.strings.to_hash_bucket_fast.
  uint64_t (*fingerprint)(const char*, size_t) = nullptr;
};

// (x - center) / scale, with `log` of sign(x) * log1p(abs(x)).
struct Scaling {
  double center = 0;
  double scale = 1;
  bool log = false;
  // These first bring a time to the unit that the statistics are in.
  double multiplier = 1;
  double divisor = 1;
  // If not empty, one for each position of the last axis, in place of the above
  // and of the leaf's fill.
  std::vector<double> centers, scales, nulls;
};

// How a Category writes its values, so that a key has one text in any type.
struct KeyForm {
  enum Uuids { kAsStored, kAsBytes, kAsText };

  // Not 0 for a column of times.
  int64_t tick_nanoseconds = 0;
  Uuids uuids = kAsStored;
};

// How to make a tensor from the values at the end of one path into a column.
struct Leaf {
  // Another leaf of the plan, which belongs to no tensor, and its number.
  struct Operand {
    const Leaf* leaf;
    int column;
  };

  // Throws if the fields contradict each other.
  void Validate() const;

  // Whether every list at this level must have the declared size.
  bool IsUniform(int depth) const {
    return dimensions[depth].is_fixed ||
           (dimensions[depth].size != Dimension::kFree && !pad);
  }
  // The number of levels up to the last one whose lists may differ in length.
  int UnevenLevels() const;
  // Whether a null, or a null list, is no fault.
  bool TakesNulls() const {
    return fill || marks_nulls || scaling || tallies || null_is_zero ||
           (coding && coding->unknown > 0);
  }
  // Whether it takes its column's values as strings.
  bool ReadsStrings() const;
  // Whether its column may hold strings or, if not `is_text`, numbers.
  bool Accepts(bool is_text) const {
    return marks_nulls || coding || tallies || is_text == ReadsStrings();
  }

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

  // With these a null gives 0, unless there is a fill, which is not converted.
  std::optional<Coding> coding;
  std::optional<Scaling> scaling;
  // Gives one string for a batch, its tally (see tally.h), instead of values.
  bool tallies = false;
  // For `coding` and `tallies`. Without it, a value's text is that of texts.h.
  std::optional<KeyForm> key_form;

  // Its results take the place of the values, before any fill and cast.
  std::shared_ptr<const Derivation> derivation;
  // If there are any, the derivation reads these and not the column.
  std::vector<Operand> operands;
  // Whether a null result with no fill gives 0, as for ids.
  bool null_is_zero = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_PLAN_H_
