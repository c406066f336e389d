#include "kernels/ops/base/kernel_dataset.h"

#include "tensorflow/core/graph/graph.h"

namespace tfdata_ext {
namespace {

constexpr char kInputDataset[] = "input_dataset";
constexpr char kInputDatasets[] = "input_datasets";
constexpr char kState[] = "state";
// In a rewrite, larger inputs stay outside the graph, which is copied often.
constexpr int64_t kMaxInlineBytes = 256;

// The graph builder writes these from the dataset.
bool IsWrittenByBuilder(const std::string& attr) {
  return attr[0] == '_' || attr == "output_types" || attr == "output_shapes" ||
         attr == "metadata";
}

bool HoldsDatasets(const std::string& input) {
  return input == kInputDataset || input == kInputDatasets;
}

const tf::data::DatasetBase* DatasetIn(const tf::Tensor& tensor) {
  tf::data::DatasetBase* dataset = nullptr;
  ThrowIfError(tf::data::GetDatasetFromVariantTensor(tensor, &dataset));
  return dataset;
}

}  // namespace

KernelDataset::KernelDataset(tf::OpKernelContext* ctx)
    : DatasetBase(tf::data::DatasetContext(ctx)), def_(ctx->op_kernel().def()) {
  const tf::OpDef* op = nullptr;
  ThrowIfError(tf::OpRegistry::Global()->LookUpOpDef(def_.op(), &op));
  for (const auto& input : op->input_arg()) {
    int start, stop;
    ThrowIfError(ctx->op_kernel().InputRange(input.name(), &start, &stop));
    const bool is_list =
        !input.type_list_attr().empty() || !input.number_attr().empty();
    arguments_.push_back({std::string(input.name()), is_list, {}});
    for (int i = start; i < stop; ++i) {
      arguments_.back().tensors.push_back(ctx->input(i));
    }
    if (input.name() == kInputDataset) upstream_ = DatasetIn(ctx->input(start));
  }
  dtypes_ = Attr<tf::DataTypeVector>("output_types");
  shapes_ = Attr<std::vector<tf::PartialTensorShape>>("output_shapes");
  Require(dtypes_.size() == shapes_.size(), "output_types has ", dtypes_.size(),
          " entries, but output_shapes has ", shapes_.size(), ".");
}

absl::Status KernelDataset::InputDatasets(
    std::vector<const DatasetBase*>* inputs) const {
  return Guarded([&] {
    for (const Argument& argument : arguments_) {
      if (!HoldsDatasets(argument.name)) continue;
      for (const tf::Tensor& tensor : argument.tensors)
        inputs->push_back(DatasetIn(tensor));
    }
  });
}

absl::Status KernelDataset::CheckExternalState() const {
  std::vector<const DatasetBase*> inputs;
  absl::Status status = InputDatasets(&inputs);
  for (const DatasetBase* input : inputs)
    status.Update(input->CheckExternalState());
  return status;
}

absl::Status KernelDataset::AsGraphDefInternal(
    tf::data::SerializationContext* ctx, DatasetGraphDefBuilder* builder,
    tf::Node** node) const {
  return Guarded([&] {
    int64_t exported_bytes = 0;
    const auto add_node = [&](const std::string& name,
                              const tf::Tensor& tensor) {
      tf::Node* added = nullptr;
      if (HoldsDatasets(name)) {
        ThrowIfError(builder->AddInputDataset(ctx, DatasetIn(tensor), &added));
      } else if (ctx->is_graph_rewrite() &&
                 (tensor.dtype() == tf::DT_VARIANT ||
                  tensor.TotalBytes() > kMaxInlineBytes)) {
        ThrowIfError(builder->AddPlaceholder(tensor, &added));
        ctx->input_list()->emplace_back(added->name(), tensor);
      } else {
        exported_bytes +=
            name == kState ? ExportedStateBytes() : tensor.TotalBytes();
        CheckExportSize(exported_bytes);
        ThrowIfError(builder->AddTensor(tensor, &added));
      }
      return added;
    };

    std::vector<std::vector<tf::Node*>> nodes(arguments_.size());
    std::vector<std::pair<size_t, tf::Node*>> inputs;
    std::vector<std::pair<size_t, absl::Span<tf::Node* const>>> list_inputs;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      for (const tf::Tensor& tensor : arguments_[i].tensors) {
        nodes[i].push_back(add_node(arguments_[i].name, tensor));
      }
      if (arguments_[i].is_list) {
        list_inputs.emplace_back(i, nodes[i]);
      } else {
        inputs.emplace_back(i, nodes[i].front());
      }
    }
    std::vector<std::pair<absl::string_view, tf::AttrValue>> attrs;
    for (const auto& [name, value] : def_.attr()) {
      if (!IsWrittenByBuilder(name)) attrs.emplace_back(name, value);
    }
    return builder->AddDataset(this, inputs, list_inputs, attrs, node);
  });
}

const std::vector<tf::Tensor>& KernelDataset::InputList(
    const std::string& name) const {
  for (const Argument& argument : arguments_) {
    if (argument.name == name) return argument.tensors;
  }
  throw std::logic_error("The op has no input named " + name);
}

const tf::Tensor& KernelDataset::Input(const std::string& name,
                                       int rank) const {
  const tf::Tensor& tensor = InputList(name).front();
  Require(tensor.dims() == rank, name, " must have rank ", rank,
          ", got the shape ", tensor.shape().DebugString(), ".");
  return tensor;
}

int64_t KernelDataset::Integer(const std::string& name, int64_t minimum) const {
  const int64_t value = Scalar<int64_t>(name);
  Require(value >= minimum, name, " must be at least ", minimum, ", got ",
          value, ".");
  return value;
}

void CheckExportSize(int64_t bytes) {
  if (bytes <= kMaxExportBytes) return;
  throw Error(Error::kInvalidArgument, "The dataset holds at least ", bytes,
              " bytes in memory, and an exported graph holds at most 2 GB")
      .Advise("Read it from files with ArrowDataset, or export less of it.");
}

}  // namespace tfdata_ext
