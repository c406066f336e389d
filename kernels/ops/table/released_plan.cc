#include "kernels/ops/table/released_plan.h"

#include <algorithm>
#include <optional>

#include "kernels/ops/source/indexed_dataset.h"

namespace tfdata_ext {
namespace {

// In leaf_flags.
enum Flags {
  kMarksNulls = 1,
  kDense = 2,
  kTruncates = 4,
  kHasFill = 8,
  kHasPad = 16,
  kStacked = 32,
  kScaled = 64,
  kTakesLog = 128,
  kTallies = 256,
};

template <typename T>
std::vector<T> ListAttr(const tf::NodeDef& def, const char* name,
                        std::optional<size_t> size = std::nullopt) {
  std::vector<T> values;
  ThrowIfError(tf::GetNodeAttr(tf::AttrSlice(def), name, &values));
  Require(!size || values.size() == *size, name, " must have ",
          size.value_or(0), " entries.");
  return values;
}

// All zero if the graph lacks it.
std::vector<int64_t> LaterAttr(const tf::NodeDef& def, const char* name,
                               size_t size) {
  return ListAttr<int64_t>(def, name).empty()
             ? std::vector<int64_t>(size)
             : ListAttr<int64_t>(def, name, size);
}

std::vector<int64_t> Sizes(const tf::PartialTensorShape& shape) {
  Require(!shape.unknown_rank() && shape.dims() <= kMaxNesting,
          "A leaf's shape must have a rank up to ", kMaxNesting, ".");
  const auto sizes = shape.dim_sizes();
  return {sizes.begin(), sizes.end()};
}

Message RealOfBits(int64_t bits) {
  return std::string(reinterpret_cast<const char*>(&bits), sizeof(bits));
}

const tf::Tensor& Input(tf::OpKernelContext* ctx, const char* name, int rank) {
  const tf::Tensor* tensor;
  ThrowIfError(ctx->input(name, &tensor));
  Require(tensor->dims() == rank, name, " must have rank ", rank, ".");
  return *tensor;
}

Message Added(tf::Tensor tensor, PlanTensors* tensors) {
  tensors->tensors.push_back(std::move(tensor));
  return static_cast<int64_t>(tensors->tensors.size() - 1);
}

std::vector<Message> Leaves(const tf::NodeDef& def, size_t count) {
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
  const auto centers = LaterAttr(def, "leaf_centers", count);
  const auto scales = LaterAttr(def, "leaf_scales", count);

  std::vector<Message> leaves(count);
  auto name = path_names.begin();
  for (size_t i = 0; i < count; ++i) {
    Require(0 <= path_lengths[i] && path_lengths[i] <= path_names.end() - name,
            "leaf_path_names is too short.");
    const std::vector<std::string> path(name, name + path_lengths[i]);
    name += path_lengths[i];
    std::vector<Message> levels;
    for (const int64_t size : Sizes(sizes[i])) {
      const int64_t is_fixed = fixed_levels[i] >> levels.size() & 1;
      levels.emplace_back().Set("size", size).Set("is_fixed", is_fixed);
    }
    leaves[i]
        .Set("label", labels[i])
        .Set("path", path)
        .Set("levels", levels)
        .Set("dtype", int64_t{dtypes[i]})
        .Set("marks_nulls", flags[i] & kMarksNulls)
        .Set("is_dense", flags[i] & kDense)
        .Set("truncates", flags[i] & kTruncates)
        .Set("pad_multiple", pad_multiples[i])
        .Set("tensor_shape", Sizes(tensor_shapes[i]))
        .Set("tensor_axes", Sizes(tensor_axes[i]))
        .Set("tallies", flags[i] & kTallies);
    if (flags[i] & kHasFill) leaves[i].Set("fill", fills[i]);
    if (flags[i] & kHasPad) leaves[i].Set("pad", pads[i]);
    if (flags[i] & kScaled) {
      leaves[i].Set("scaling", Message()
                                   .Set("center", RealOfBits(centers[i]))
                                   .Set("scale", RealOfBits(scales[i]))
                                   .Set("log", flags[i] & kTakesLog));
    }
  }
  return leaves;
}

// The lists of values are the last of `texts`. Returns the others.
tf::Tensor AddCodings(const tf::NodeDef& def, const tf::Tensor& texts,
                      std::vector<Message>* leaves, PlanTensors* tensors) {
  const auto lists = LaterAttr(def, "leaf_value_lists", leaves->size());
  const auto unknown_ids = LaterAttr(def, "leaf_unknown_ids", leaves->size());
  int64_t others = texts.NumElements();
  for (const int64_t number : lists) {
    Require(0 <= number && number <= texts.NumElements(),
            "leaf_value_lists is out of range.");
    others = std::min(others, texts.NumElements() - number);
  }
  for (size_t i = 0; i < lists.size(); ++i) {
    if (lists[i] == 0) continue;
    const Message values =
        Added(texts.SubSlice(others + lists[i] - 1), tensors);
    (*leaves)[i].Set(
        "coding",
        Message().Set("values", values).Set("unknown", unknown_ids[i]));
  }
  return texts.Slice(0, others);
}

std::vector<Message> Outputs(const tf::NodeDef& def,
                             const std::vector<int64_t>& indices) {
  const auto flags = ListAttr<int64_t>(def, "leaf_flags", indices.size());
  std::vector<Message> outputs;
  for (int64_t first = 0, stop = 0; first < indices.size(); first = stop) {
    while (stop < indices.size() && indices[stop] == outputs.size()) ++stop;
    Require(stop > first, "leaf_outputs must count up.");
    outputs.emplace_back()
        .Set("leaf_count", stop - first)
        .Set("is_stack", flags[first] & kStacked);
  }
  return outputs;
}

// An attr that starts with "leaf_" has an entry for each leaf.
REGISTER_INDEXED_DATASET_OP("Ext>ArrowDataset")
    .Input("paths: string")
    .Input("files: int64")
    .Input("blocks: int64")
    .Input("adjustments: int64")
    .Input("adjustment_texts: string")
    .Input("first_row: int64")
    .Input("row_count: int64")
    .Input("row_map: int64")
    .Input("addressable: bool")
    .Input("pool_bytes: int64")
    .Attr("loads_whole_table: bool = false")
    .Attr("leaf_outputs: list(int)")
    .Attr("leaf_labels: list(string)")
    .Attr("leaf_path_lengths: list(int)")
    .Attr("leaf_path_names: list(string)")
    .Attr("leaf_dtypes: list(type)")
    .Attr("leaf_flags: list(int)")
    .Attr("leaf_sizes: list(shape)")
    .Attr("leaf_fixed_levels: list(int)")
    .Attr("leaf_fills: list(string)")
    .Attr("leaf_pads: list(string)")
    .Attr("leaf_pad_multiples: list(int)")
    .Attr("leaf_tensor_shapes: list(shape)")
    .Attr("leaf_tensor_axes: list(shape)")
    .Attr("row_map_is_flags: bool = false")
    .Attr("leaf_value_lists: list(int) = []")
    .Attr("leaf_unknown_ids: list(int) = []")
    .Attr("leaf_centers: list(int) = []")
    .Attr("leaf_scales: list(int) = []");

}  // namespace

Message ReleasedPlan(tf::OpKernelContext* ctx, PlanTensors* tensors) {
  const tf::NodeDef& def = ctx->op_kernel().def();
  const auto indices = ListAttr<int64_t>(def, "leaf_outputs");
  std::vector<Message> leaves = Leaves(def, indices.size());
  const tf::Tensor texts =
      AddCodings(def, Input(ctx, "adjustment_texts", 1), &leaves, tensors);

  Message plan;
  plan.Set("version", 1)
      .Set("leaves", leaves)
      .Set("outputs", Outputs(def, indices))
      .Set("adjustment_texts", Added(texts, tensors))
      .Set("addressable", Input(ctx, "addressable", 0).scalar<bool>()());
  for (const char* name : {"paths", "row_map"})
    plan.Set(name, Added(Input(ctx, name, 1), tensors));
  for (const char* name : {"files", "blocks", "adjustments"})
    plan.Set(name, Added(Input(ctx, name, 2), tensors));
  for (const char* name : {"first_row", "row_count", "pool_bytes"})
    plan.Set(name, Input(ctx, name, 0).scalar<int64_t>()());
  for (const char* name : {"loads_whole_table", "row_map_is_flags"})
    plan.Set(name, def.attr().at(name).b());
  return plan;
}

}  // namespace tfdata_ext
