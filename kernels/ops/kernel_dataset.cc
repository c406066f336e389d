#include "kernels/ops/kernel_dataset.h"

#include <sys/mman.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/ops/source_state.h"
#include "tensorflow/core/graph/graph.h"
#include "tensorflow/core/kernels/ragged_tensor_variant.h"

namespace tfdata_ext {
namespace {

constexpr char kInputDataset[] = "input_dataset";
constexpr char kState[] = "state";
constexpr char kVersion[] = "format_version";
constexpr char kFingerprint[] = "fingerprint";
constexpr int64_t kFormatVersion = 1;
// In a rewrite, larger inputs stay outside the graph, which is copied often.
constexpr int64_t kMaxInlineBytes = 256;

// The graph builder writes these from the dataset.
bool IsWrittenByBuilder(const std::string& attr) {
  return attr[0] == '_' || attr == "output_types" || attr == "output_shapes" ||
         attr == "metadata";
}

// malloc maps a large tensor afresh, and faulting it in by small pages costs
// more than filling it. A system that refuses the advice is only slower.
void AdviseHugePages(void* data, uintptr_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t start = (address + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t stop = (address + bytes) / kHugePage * kHugePage;
  if (start < stop) {
    madvise(reinterpret_cast<void*>(start), stop - start, MADV_HUGEPAGE);
  }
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
    if (input.name() == kInputDataset) {
      DatasetBase* upstream = nullptr;
      ThrowIfError(
          tf::data::GetDatasetFromVariantTensor(ctx->input(start), &upstream));
      upstream_ = upstream;
    }
  }
  dtypes_ = Attr<tf::DataTypeVector>("output_types");
  shapes_ = Attr<std::vector<tf::PartialTensorShape>>("output_shapes");
  Require(dtypes_.size() == shapes_.size(), "output_types has ", dtypes_.size(),
          " entries, but output_shapes has ", shapes_.size(), ".");
}

absl::Status KernelDataset::InputDatasets(
    std::vector<const DatasetBase*>* inputs) const {
  if (upstream_) inputs->push_back(upstream_);
  return absl::OkStatus();
}

absl::Status KernelDataset::CheckExternalState() const {
  return upstream_ ? upstream_->CheckExternalState() : absl::OkStatus();
}

absl::Status KernelDataset::AsGraphDefInternal(
    tf::data::SerializationContext* ctx, DatasetGraphDefBuilder* builder,
    tf::Node** node) const {
  return Guarded([&] {
    int64_t exported_bytes = 0;
    const auto add_node = [&](const std::string& name,
                              const tf::Tensor& tensor) {
      tf::Node* added = nullptr;
      if (name == kInputDataset) {
        ThrowIfError(builder->AddInputDataset(ctx, upstream_, &added));
      } else if (ctx->is_graph_rewrite() &&
                 (name == kState || tensor.TotalBytes() > kMaxInlineBytes)) {
        ThrowIfError(builder->AddPlaceholder(tensor, &added));
        ctx->input_list()->emplace_back(added->name(), tensor);
      } else {
        exported_bytes += name == kState
                              ? SourceState::From(tensor)->ExportedBytes()
                              : tensor.TotalBytes();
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

CheckpointWriter::CheckpointWriter(tf::data::IteratorStateWriter* writer,
                                   const std::string& prefix,
                                   int64_t fingerprint)
    : writer_(writer), prefix_(prefix) {
  Integer(kVersion, kFormatVersion);
  Integer(kFingerprint, fingerprint);
}

void CheckpointWriter::Integer(const std::string& key, int64_t value) {
  ThrowIfError(writer_->WriteScalar(prefix_, key, value));
}

void CheckpointWriter::Integers(const std::string& key,
                                const std::vector<int64_t>& values) {
  tf::Tensor tensor(tf::DT_INT64, {static_cast<int64_t>(values.size())});
  std::copy(values.begin(), values.end(), tensor.flat<int64_t>().data());
  Tensor(key, tensor);
}

void CheckpointWriter::Tensor(const std::string& key, const tf::Tensor& value) {
  ThrowIfError(writer_->WriteTensor(prefix_, key, value));
}

CheckpointReader::CheckpointReader(tf::data::IteratorStateReader* reader,
                                   const std::string& prefix,
                                   int64_t fingerprint)
    : reader_(reader), prefix_(prefix) {
  const bool is_ours = reader->Contains(prefix, kVersion);
  if (is_ours && Integer(kVersion, 1) > kFormatVersion) {
    throw Error(Error::kFailedPrecondition,
                "The checkpoint has format version ", Integer(kVersion),
                ", and this tfdata_ext reads up to ", kFormatVersion,
                ". Upgrade tfdata_ext.");
  }
  if (!is_ours || Integer(kFingerprint, -kInt64Max - 1) != fingerprint) {
    throw Error(Error::kFailedPrecondition, "The checkpoint of ", prefix,
                " was saved from other data or other arguments. Make the "
                "dataset as it was when saved, or start a new iterator.");
  }
}

int64_t CheckpointReader::Integer(const std::string& key, int64_t minimum,
                                  int64_t maximum) const {
  // Read as a tensor: ReadScalar aborts on a value of another type or shape.
  const tf::Tensor tensor = Tensor(key, tf::DT_INT64);
  Expect(tensor.NumElements() == 1, key);
  const int64_t value = tensor.flat<int64_t>()(0);
  Expect(minimum <= value && value <= maximum, key);
  return value;
}

std::vector<int64_t> CheckpointReader::Integers(const std::string& key,
                                                int64_t minimum,
                                                int64_t maximum) const {
  const tf::Tensor tensor = Tensor(key, tf::DT_INT64);
  const int64_t* first = tensor.flat<int64_t>().data();
  std::vector<int64_t> values(first, first + tensor.NumElements());
  for (int64_t value : values)
    Expect(minimum <= value && value <= maximum, key);
  return values;
}

tf::Tensor CheckpointReader::Tensor(const std::string& key,
                                    tf::DataType dtype) const {
  tf::Tensor tensor;
  Expect(reader_->ReadTensor(prefix_, key, &tensor).ok() &&
             tensor.dtype() == dtype,
         key);
  return tensor;
}

void CheckpointReader::Expect(bool condition, const std::string& key) const {
  if (condition) return;
  throw Error(Error::kDataLoss, "The checkpoint of ", prefix_,
              " is damaged: \"", key,
              "\" is missing or impossible. Restore an earlier checkpoint.");
}

tf::Tensor Allocate(tf::Allocator* allocator, tf::DataType dtype,
                    absl::Span<const int64_t> shape, int64_t max_bytes) {
  int64_t bytes = dtype == tf::DT_STRING ? sizeof(tf::tstring)
                                         : std::max(tf::DataTypeSize(dtype), 1);
  for (int64_t size : shape) bytes = SaturatingMultiply(bytes, size);
  if (bytes > max_bytes) {
    throw Error(Error::kInvalidArgument, "A tensor of shape [",
                absl::StrJoin(shape, ", "), "] is over the limit of ",
                max_bytes >> 30, " GiB. Use a smaller batch, window or shape.");
  }
  tf::TensorShape checked;
  ThrowIfError(tf::TensorShape::BuildTensorShape(shape, &checked));
  tf::Tensor tensor(allocator, dtype, checked);
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  AdviseHugePages(tensor.data(), bytes);
  return tensor;
}

tf::Tensor MakeRagged(tf::Tensor values,
                      const std::vector<tf::Tensor>& splits) {
  tf::Tensor ragged(tf::DT_VARIANT, {});
  ragged.scalar<tf::Variant>()() =
      tf::RaggedTensorVariant(std::move(values), splits);
  return ragged;
}

std::vector<tf::Tensor> DenseParts(const tf::Tensor& tensor) {
  if (tensor.dtype() != tf::DT_VARIANT) return {tensor};
  const auto* ragged =
      tensor.scalar<tf::Variant>()().get<tf::RaggedTensorVariant>();
  std::vector<tf::Tensor> parts = ragged->nested_splits();
  parts.push_back(ragged->values());
  return parts;
}

}  // namespace tfdata_ext
