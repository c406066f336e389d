#include "kernels/core/table/plan.h"

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"
#include "kernels/core/base/string_index.h"
#include "kernels/core/table/derivation.h"

namespace tfdata_ext {
namespace {

bool IsFloat(DType dtype) {
  return WithType(dtype, [](auto value) { return kIsFloat<decltype(value)>; });
}

bool HoldsEveryId(DType dtype, const Coding& coding) {
  if (coding.unknown < 0 || coding.unknown == kInt64Max) return false;
  const int64_t size = SaturatingAdd(coding.first_id(), coding.values->size());
  return WithType(dtype, [&](auto value) {
    using Out = decltype(value);
    if constexpr (std::is_integral_v<Out>) return Fits<Out>(size - 1);
    return false;
  });
}

}  // namespace

void Leaf::Validate() const {
  const auto require = [&](bool condition, const char* rule) {
    Require(condition, "The plan for \"", label, "\" is inconsistent: ", rule,
            ".");
  };
  require(!path.empty(), "it needs a column");
  require(
      dimensions.size() <= kMaxNesting && tensor_shape.size() <= kMaxNesting,
      "it is nested too deeply");
  for (const Dimension& dimension : dimensions) {
    require(dimension.size >= (dimension.is_fixed ? 0 : Dimension::kFree),
            "a size is negative");
  }
  require(
      marks_nulls + bool(coding) + bool(scaling) + tallies + bool(derivation) <=
          1,
      "values are converted in one way");
  require(!marks_nulls || dtype != DType::kString, "nulls are marked by 1");
  require(!coding || HoldsEveryId(dtype, *coding), "the dtype holds every id");
  require(!scaling || (IsFloat(dtype) && scaling->scale > 0),
          "what is scaled is a float, and its scale is positive");
  if (scaling && !scaling->centers.empty()) {
    const size_t width = scaling->centers.size();
    require(scaling->scales.size() == width && scaling->nulls.size() == width &&
                !dimensions.empty() && !pad &&
                width == (tensor_shape.empty() ? dimensions.back().size
                                               : tensor_shape.back()),
            "each position of the last axis has its statistics");
  }
  require(!key_form || key_form->tick_nanoseconds >= 0, "a unit is negative");
  require(!tallies || dtype == DType::kString, "a tally is a string");
  require(!derivation || dtype != DType::kString,
          "what is derived is a number");
  for (const Operand& operand : operands) {
    const Leaf& own = *operand.leaf;
    require(derivation && own.dtype == derivation->reads &&
                own.dtype != DType::kString && own.operands.empty() &&
                own.dimensions.empty() && dimensions.empty(),
            "an operand is one number a row, of the type that is read");
  }
  require(!pad || is_dense, "what is padded is dense");
  require(pad_multiple >= 1, "pad_to_multiple is positive");
  for (const auto& value : {fill, pad}) {
    require(!value || dtype == DType::kString || value->size() == SizeOf(dtype),
            "fill and pad are one value each");
    require(
        !value || dtype != DType::kBool || Load<uint8_t>(value->data()) <= 1,
        "a bool is 0 or 1");
  }

  require(tensor_strides.size() == tensor_shape.size(),
          "each axis has a stride");
  if (tensor_shape.empty()) return;
  int64_t size = 1, last = 0;
  for (size_t axis = 0; axis < tensor_shape.size(); ++axis) {
    require(tensor_shape[axis] >= 0 && tensor_strides[axis] >= 0,
            "an axis is negative");
    size = SaturatingMultiply(size, tensor_shape[axis]);
    last = SaturatingAdd(
        last, SaturatingMultiply(std::max<int64_t>(tensor_shape[axis] - 1, 0),
                                 tensor_strides[axis]));
  }
  require(!dimensions.empty() && dimensions.back().size == size &&
              (size == 0 || last < size),
          "a tensor fills its list");
}

bool Leaf::ReadsStrings() const {
  return (derivation ? derivation->reads : dtype) == DType::kString;
}

int Leaf::UnevenLevels() const {
  int levels = dimensions.size();
  while (levels > 0 && IsUniform(levels - 1)) --levels;
  return levels;
}

}  // namespace tfdata_ext
