#include "kernels/ops/table/conversion.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace tfdata_ext {
namespace {

DType ToDType(tf::DataType dtype) {
  switch (dtype) {
    case tf::DT_BOOL:
      return DType::kBool;
    case tf::DT_INT8:
      return DType::kInt8;
    case tf::DT_INT16:
      return DType::kInt16;
    case tf::DT_INT32:
      return DType::kInt32;
    case tf::DT_INT64:
      return DType::kInt64;
    case tf::DT_UINT8:
      return DType::kUint8;
    case tf::DT_UINT16:
      return DType::kUint16;
    case tf::DT_UINT32:
      return DType::kUint32;
    case tf::DT_UINT64:
      return DType::kUint64;
    case tf::DT_HALF:
      return DType::kFloat16;
    case tf::DT_BFLOAT16:
      return DType::kBfloat16;
    case tf::DT_FLOAT:
      return DType::kFloat32;
    case tf::DT_DOUBLE:
      return DType::kFloat64;
    case tf::DT_STRING:
      return DType::kString;
    default:
      throw Error(Error::kInvalidArgument, "A column cannot become ",
                  tf::DataTypeString(dtype), ".");
  }
}

template <typename T>
std::vector<T> ListAttr(const tf::NodeDef& def, const char* name,
                        std::optional<size_t> size = std::nullopt) {
  std::vector<T> values;
  ThrowIfError(tf::GetNodeAttr(tf::AttrSlice(def), name, &values));
  Require(!size || values.size() == *size, name, " must have ",
          size.value_or(0), " entries.");
  return values;
}

std::vector<int64_t> Sizes(const tf::PartialTensorShape& shape) {
  Require(!shape.unknown_rank() && shape.dims() <= kMaxNesting,
          "A leaf's shape must have a rank up to ", kMaxNesting, ".");
  const auto sizes = shape.dim_sizes();
  return {sizes.begin(), sizes.end()};
}

void SetTensorLayout(const std::vector<int64_t>& stored,
                     const std::vector<int64_t>& axes, Leaf* leaf) {
  for (const uint64_t axis : axes) {
    Require(axis < stored.size(), "leaf_tensor_axes is out of range.");
    int64_t stride = 1;
    for (size_t i = axis + 1; i < stored.size(); ++i)
      stride = SaturatingMultiply(stride, stored[i]);
    leaf->tensor_shape.push_back(stored[axis]);
    leaf->tensor_strides.push_back(stride);
  }
}

}  // namespace

ConversionPlan::ConversionPlan(const tf::NodeDef& def, bool is_batched) {
  max_tensor_bytes =
      def.attr().at("loads_whole_table").b() ? kInt64Max : kMaxTensorBytes;
  const auto output_indices = ListAttr<int64_t>(def, "leaf_outputs");
  const size_t count = output_indices.size();
  const auto labels = ListAttr<std::string>(def, "leaf_labels", count);
  const auto path_lengths = ListAttr<int64_t>(def, "leaf_path_lengths", count);
  const auto path_names = ListAttr<std::string>(def, "leaf_path_names");
  const auto dtypes = ListAttr<tf::DataType>(def, "leaf_dtypes", count);
  const auto flags = ListAttr<int64_t>(def, "leaf_flags", count);
  const auto sizes = ListAttr<tf::PartialTensorShape>(def, "leaf_sizes", count);
  const auto fixed_levels = ListAttr<int64_t>(def, "leaf_fixed_levels", count);
  const auto fills = ListAttr<std::string>(def, "leaf_fills", count);
  const auto pads = ListAttr<std::string>(def, "leaf_pads", count);
  const auto pad_multiples =
      ListAttr<int64_t>(def, "leaf_pad_multiples", count);
  const auto tensor_shapes =
      ListAttr<tf::PartialTensorShape>(def, "leaf_tensor_shapes", count);
  const auto tensor_axes =
      ListAttr<tf::PartialTensorShape>(def, "leaf_tensor_axes", count);

  tf::DataTypeVector output_types;
  auto name = path_names.begin();
  for (size_t i = 0; i < count; ++i) {
    Leaf& leaf = leaves.emplace_back();
    leaf.label = labels[i];
    Require(0 <= path_lengths[i] && path_lengths[i] <= path_names.end() - name,
            "leaf_path_names is too short.");
    leaf.path.assign(name, name + path_lengths[i]);
    name += path_lengths[i];
    for (const int64_t size : Sizes(sizes[i])) {
      leaf.dimensions.push_back(
          {size, (fixed_levels[i] >> leaf.dimensions.size() & 1) != 0});
    }
    leaf.dtype = ToDType(dtypes[i]);
    leaf.marks_nulls = flags[i] & kMarksNulls;
    leaf.is_dense = flags[i] & kDense;
    leaf.truncates = flags[i] & kTruncates;
    if (flags[i] & kHasFill) leaf.fill = fills[i];
    if (flags[i] & kHasPad) leaf.pad = pads[i];
    leaf.pad_multiple = pad_multiples[i];
    SetTensorLayout(Sizes(tensor_shapes[i]), Sizes(tensor_axes[i]), &leaf);
    leaf.Validate();

    const bool is_stacked = flags[i] & kStacked;
    Require(!is_stacked ||
                (leaf.dimensions.empty() && leaf.dtype != DType::kString),
            "Only numbers can be stacked.");
    if (output_indices[i] == outputs.size()) {
      outputs.push_back({static_cast<int>(i), 1, is_stacked, dtypes[i]});
      const bool is_ragged =
          !leaf.is_dense && leaf.UnevenLevels() > (is_batched ? 0 : 1);
      output_types.push_back(is_ragged ? tf::DT_VARIANT : dtypes[i]);
    } else {
      Require(i > 0 && output_indices[i] == output_indices[i - 1] &&
                  is_stacked && outputs.back().is_stack &&
                  outputs.back().dtype == dtypes[i],
              "leaf_outputs must count up, and only a stack of one dtype "
              "shares an output.");
      ++outputs.back().leaf_count;
    }
  }
  const auto declared =
      ListAttr<tf::DataType>(def, "output_types", outputs.size());
  Require(std::equal(declared.begin(), declared.end(), output_types.begin()),
          "output_types must be ", tf::DataTypeVectorString(output_types), ".");
}

tf::Tensor Conversion::ConvertOutput(const ConversionPlan::Output& output,
                                     const std::vector<RowRun>& rows,
                                     tf::Allocator* allocator, bool as_batch) {
  const Leaf& leaf = plan_.leaves[output.first_leaf];
  gather_.Measure(leaf, output.first_leaf, rows);
  // A single row loses its first dimension: a size, or the outermost splits.
  const bool drops_size = !as_batch && gather_.ragged_rank() == 0;
  absl::InlinedVector<int64_t, 4> shape(gather_.shape().begin() + drops_size,
                                        gather_.shape().end());
  if (output.is_stack) shape.push_back(output.leaf_count);
  tf::Tensor values =
      Allocate(allocator, output.dtype, shape, plan_.max_tensor_bytes);

  if (leaf.dtype == DType::kString) {
    WriteStrings(leaf, &values);
  } else {
    for (int i = 0; i < output.leaf_count; ++i) {
      const int index = output.first_leaf + i;
      if (i > 0) gather_.Measure(plan_.leaves[index], index, rows);
      gather_.Write(static_cast<char*>(values.data()) + i * SizeOf(leaf.dtype),
                    output.leaf_count);
    }
  }

  std::vector<tf::Tensor> splits;
  for (int level = as_batch ? 0 : 1; level < gather_.ragged_rank(); ++level) {
    splits.push_back(
        ToTensor(gather_.splits(level), allocator, plan_.max_tensor_bytes));
  }
  return splits.empty() ? values : MakeRagged(std::move(values), splits);
}

void Conversion::WriteStrings(const Leaf& leaf, tf::Tensor* tensor) {
  strings_.resize(tensor->NumElements());
  gather_.Write(strings_.data());
  int64_t bytes = 0;
  for (const std::string_view string : strings_)
    bytes = SaturatingAdd(bytes, string.size());
  if (bytes > plan_.max_tensor_bytes) {
    throw Error(Error::kInvalidArgument, "A batch of column \"", leaf.label,
                "\" is over the limit of ", plan_.max_tensor_bytes >> 30,
                " GiB")
        .Advise("Use a smaller batch_size.");
  }
  tf::tstring* out = tensor->flat<tf::tstring>().data();
  for (const std::string_view string : strings_)
    (out++)->assign(string.data(), string.size());
}

}  // namespace tfdata_ext
