#include "kernels/ops/table/conversion.h"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "kernels/core/table/ids.h"
#include "kernels/core/table/row_layout.h"
#include "kernels/core/table/tally.h"

// TensorFlow exports this, but its header is not on the include path.
namespace util {
uint64_t Fingerprint64(const char* text, size_t size);
}

namespace tfdata_ext {
namespace {

// A Stack of adjacent rows is written in tiles, since a whole column at a time
// would visit each cache line once for each number in it.
constexpr int64_t kMinTiledColumns = 4, kMinTiledRunRows = 16;

// Rewrites and fusion copy a dataset, and the one for validation has the same
// values. They all share one table.
std::shared_ptr<const StringIndex> SharedValues(const tf::Tensor& text) {
  struct Values {
    tf::Tensor owner;
    std::string_view packed;
    StringIndex table;
  };
  static auto& mutex = *new std::mutex;
  static auto& in_use = *new std::vector<std::weak_ptr<const Values>>;

  const std::string_view packed = text.unaligned_flat<tf::tstring>()(0);
  std::lock_guard lock(mutex);
  in_use.erase(std::remove_if(in_use.begin(), in_use.end(),
                              [](const auto& own) { return own.expired(); }),
               in_use.end());
  for (const auto& own : in_use) {
    const auto values = own.lock();
    if (values && values->packed == packed) return {values, &values->table};
  }
  const auto values = std::make_shared<const Values>(
      Values{text, packed, UnpackValues(packed)});
  in_use.push_back(values);
  return {values, &values->table};
}

void SetTensorLayout(const std::vector<int64_t>& stored,
                     const std::vector<int64_t>& axes, Leaf* leaf) {
  Require(stored.size() <= kMaxNesting, "A tensor has too many axes.");
  for (const uint64_t axis : axes) {
    Require(axis < stored.size(), "A tensor's axis is out of range.");
    int64_t stride = 1;
    for (size_t i = axis + 1; i < stored.size(); ++i)
      stride = SaturatingMultiply(stride, stored[i]);
    leaf->tensor_shape.push_back(stored[axis]);
    leaf->tensor_strides.push_back(stride);
  }
}

Scaling ReadScaling(const Message& message) {
  Scaling scaling{message["center"].Real(), message["scale"].Real(),
                  message.Flag("log"), double(message.Integer("multiplier", 1)),
                  double(message.Integer("divisor", 1))};
  for (const Message& position : message.List("positions")) {
    scaling.centers.push_back(position["center"].Real());
    scaling.scales.push_back(position["scale"].Real());
    scaling.nulls.push_back(position["null"].Real());
  }
  return scaling;
}

// All but its operands.
Leaf ReadLeaf(const Message& message, const PlanTensors& tensors) {
  Leaf leaf;
  leaf.label = message["label"].Text();
  for (const Message& name : message.List("path"))
    leaf.path.push_back(name.Text());
  for (const Message& level : message.List("levels")) {
    leaf.dimensions.push_back(
        {level.Integer("size", Dimension::kFree), level.Flag("is_fixed")});
  }
  leaf.dtype = ToDType(TypeOf(message));
  leaf.marks_nulls = message.Flag("marks_nulls");
  leaf.is_dense = message.Flag("is_dense");
  leaf.truncates = message.Flag("truncates");
  if (const Message* fill = message.Find("fill")) leaf.fill = fill->Text();
  if (const Message* pad = message.Find("pad")) leaf.pad = pad->Text();
  leaf.pad_multiple = message.Integer("pad_multiple", 1);
  SetTensorLayout(message.Integers("tensor_shape"),
                  message.Integers("tensor_axes"), &leaf);
  if (const Message* coding = message.Find("coding")) {
    leaf.coding =
        Coding{SharedValues(tensors.Get((*coding)["values"], tf::DT_STRING, 0)),
               (*coding)["unknown"].Integer(), util::Fingerprint64};
  }
  if (const Message* scaling = message.Find("scaling")) {
    leaf.scaling = ReadScaling(*scaling);
  }
  if (const Message* form = message.Find("key_form")) {
    leaf.key_form = KeyForm{form->Integer("tick_nanoseconds", 0),
                            form->Flag("uuids_as_bytes")  ? KeyForm::kAsBytes
                            : form->Flag("uuids_as_text") ? KeyForm::kAsText
                                                          : KeyForm::kAsStored};
  }
  leaf.tallies = message.Flag("tallies");
  if (const Message* derivation = message.Find("derivation"))
    leaf.derivation = Derivation::Make(*derivation);
  leaf.null_is_zero = message.Flag("null_is_zero");
  return leaf;
}

}  // namespace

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

tf::DataType TypeOf(const Message& message) {
  const int64_t number = message["dtype"].Integer();
  Require(0 < number && number < tf::kDataTypeRefOffset &&
              tf::DataType_IsValid(number),
          "The plan has the dtype ", number, ", which TensorFlow lacks.");
  return static_cast<tf::DataType>(number);
}

const tf::Tensor& PlanTensors::Get(const Message& number, tf::DataType dtype,
                                   int rank) const {
  const uint64_t index = number.Integer();
  Require(index < tensors.size() && tensors[index].dtype() == dtype &&
              tensors[index].dims() == rank,
          "The plan's tensor ", index, " must be ", tf::DataTypeString(dtype),
          " of rank ", rank, ".");
  return tensors[index];
}

ConversionPlan::ConversionPlan(const Message& plan, const PlanTensors& tensors)
    : max_tensor_bytes(plan.Flag("loads_whole_table") ? kInt64Max
                                                      : kMaxTensorBytes) {
  const std::vector<Message>& messages = plan.List("leaves");
  for (const Message& message : messages)
    leaves.push_back(ReadLeaf(message, tensors));

  // Each leaf has one use, so that packing it takes nothing from another.
  std::vector<bool> is_used(leaves.size());
  const auto use = [&](uint64_t index) -> Leaf::Operand {
    Require(index < leaves.size() && !is_used[index], "The plan's leaf ", index,
            " is missing or is used twice.");
    is_used[index] = true;
    return {&leaves[index], static_cast<int>(index)};
  };
  for (size_t i = 0; i < leaves.size(); ++i) {
    for (const int64_t index : messages[i].Integers("operands"))
      leaves[i].operands.push_back(use(index));
  }
  for (const Leaf& leaf : leaves) leaf.Validate();

  int next_leaf = 0;
  for (const Message& message : plan.List("outputs")) {
    const bool is_stack = message.Flag("is_stack");
    const int64_t count = message["leaf_count"].Integer();
    Require(count == 1 || (is_stack && count > 1),
            "Only a stack has several leaves.");
    const int first = next_leaf;
    for (; next_leaf - first < count; ++next_leaf) {
      const Leaf& leaf = *use(next_leaf).leaf;
      Require(!is_stack ||
                  (leaf.dimensions.empty() && leaf.dtype != DType::kString &&
                   leaf.dtype == leaves[first].dtype),
              "Only numbers of one dtype can be stacked.");
    }
    outputs.push_back(
        {first, static_cast<int>(count), is_stack, TypeOf(messages[first])});
    for (const int64_t index : message.Integers("operands"))
      outputs.back().operands.push_back(use(index));
  }
}

tf::DataTypeVector ConversionPlan::OutputTypes(bool is_batched) const {
  tf::DataTypeVector types;
  for (const Output& output : outputs) {
    const Leaf& leaf = leaves[output.first_leaf];
    const bool is_ragged = !leaf.is_dense && !leaf.tallies &&
                           leaf.UnevenLevels() > (is_batched ? 0 : 1);
    types.push_back(is_ragged ? tf::DT_VARIANT : output.dtype);
  }
  return types;
}

tf::Tensor Conversion::ConvertOutput(const ConversionPlan::Output& output,
                                     const std::vector<RowRun>& rows,
                                     tf::Allocator* allocator, bool as_batch) {
  const Leaf& leaf = plan_.leaves[output.first_leaf];
  gather_.Measure(leaf, output.first_leaf, rows);
  if (leaf.tallies) return tf::Tensor(tf::tstring(Tally(leaf, gather_.runs())));
  // A single row loses its first dimension: a size, or the outermost splits.
  const bool drops_size = !as_batch && gather_.ragged_rank() == 0;
  absl::InlinedVector<int64_t, 4> shape(gather_.shape().begin() + drops_size,
                                        gather_.shape().end());
  if (output.is_stack) shape.push_back(output.leaf_count);
  std::optional<tf::Tensor> values = InPlace(output, shape);
  if (!values) {
    values = Allocate(allocator, output.dtype, shape, plan_.max_tensor_bytes);
    Write(output, rows, &*values);
  }

  std::vector<tf::Tensor> splits;
  for (int level = as_batch ? 0 : 1; level < gather_.ragged_rank(); ++level) {
    splits.push_back(
        ToTensor(gather_.splits(level), allocator, plan_.max_tensor_bytes));
  }
  if (splits.empty()) return *std::move(values);
  return MakeRagged(*std::move(values), splits);
}

std::optional<tf::Tensor> Conversion::InPlace(
    const ConversionPlan::Output& output, absl::Span<const int64_t> shape) {
  if (gather_.runs().size() != 1 || output.leaf_count != 1) return std::nullopt;
  const auto [node, start, count] = gather_.runs()[0];
  if (!node || !node->lendable) return std::nullopt;
  const Leaf& leaf = plan_.leaves[output.first_leaf];
  const char* const stored = StoredAsWanted(leaf, *node);
  const bool is_padded =
      count != std::accumulate(shape.begin(), shape.end(), int64_t{1},
                               SaturatingMultiply);
  if (!stored || is_padded) return std::nullopt;
  return Borrowed(*node->lendable, stored + start * SizeOf(leaf.dtype),
                  output.dtype, shape);
}

void Conversion::Write(const ConversionPlan::Output& output,
                       const std::vector<RowRun>& rows, tf::Tensor* values) {
  const Leaf& leaf = plan_.leaves[output.first_leaf];
  if (leaf.dtype == DType::kString) {
    WriteStrings(leaf, values);
  } else if (output.leaf_count >= kMinTiledColumns && leaf.dimensions.empty() &&
             !NarrowIds::Takes(&leaf, output.leaf_count) &&
             gather_.shape()[0] > kMinTiledRunRows * int64_t(rows.size())) {
    RowLayout(plan_.leaves, {{output.first_leaf, output.leaf_count}})
        .Pack(rows, gather_, static_cast<char*>(values->data()));
  } else {
    for (int i = 0; i < output.leaf_count; ++i) {
      const int index = output.first_leaf + i;
      if (i > 0) gather_.Measure(plan_.leaves[index], index, rows);
      gather_.Write(static_cast<char*>(values->data()) + i * SizeOf(leaf.dtype),
                    output.leaf_count);
    }
  }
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
  anchors_.Add(strings_.size(), bytes);
}

}  // namespace tfdata_ext
