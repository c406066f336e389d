#ifndef TFDATA_EXT_KERNELS_OPS_KERNEL_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_KERNEL_DATASET_H_

// What every dataset op here shares: reading its arguments, writing itself back
// into a graph, checkpoint versions, and allocation within limits.

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/limits.h"
#include "kernels/ops/guard.h"
#include "tensorflow/core/framework/dataset.h"

namespace tfdata_ext {

namespace tf = ::tensorflow;

// A dataset that keeps its op's inputs and attrs, and serializes as those. An
// input named "input_dataset" is its upstream, and one named "state" is a
// SourceState. A subclass's constructor throws for wrong arguments.
class KernelDataset : public tf::data::DatasetBase {
 public:
  explicit KernelDataset(tf::OpKernelContext* ctx);

  const tf::DataTypeVector& output_dtypes() const final { return dtypes_; }
  const std::vector<tf::PartialTensorShape>& output_shapes() const final {
    return shapes_;
  }
  std::string DebugString() const final { return type_string(); }
  absl::Status InputDatasets(
      std::vector<const DatasetBase*>* inputs) const final;
  absl::Status CheckExternalState() const final;

  // Null for a source.
  const DatasetBase* upstream() const { return upstream_; }

 protected:
  absl::Status AsGraphDefInternal(tf::data::SerializationContext* ctx,
                                  DatasetGraphDefBuilder* builder,
                                  tf::Node** node) const final;

  const std::vector<tf::Tensor>& InputList(const std::string& name) const;
  const tf::Tensor& Input(const std::string& name, int rank) const;

  template <typename T>
  const T& Scalar(const std::string& name) const {
    return Input(name, 0).scalar<T>()();
  }
  int64_t Integer(const std::string& name, int64_t minimum) const;

  template <typename T>
  T Attr(const std::string& name) const {
    T value;
    ThrowIfError(tf::GetNodeAttr(tf::AttrSlice(def_), name, &value));
    return value;
  }

 private:
  struct Argument {
    std::string name;
    bool is_list;
    std::vector<tf::Tensor> tensors;
  };

  tf::NodeDef def_;
  std::vector<Argument> arguments_;
  const DatasetBase* upstream_ = nullptr;  // Kept alive by `arguments_`.
  tf::DataTypeVector dtypes_;
  std::vector<tf::PartialTensorShape> shapes_;
};

// The op kernel that makes a `Dataset`.
template <typename Dataset>
class KernelDatasetOp : public tf::data::DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;

 protected:
  void MakeDataset(tf::OpKernelContext* ctx,
                   tf::data::DatasetBase** output) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { *output = new Dataset(ctx); }));
  }
};

// Reads and writes one iterator's keys in a checkpoint, and throws on failure.
// Each checkpoint carries a format version and a fingerprint of its dataset.
class CheckpointWriter {
 public:
  CheckpointWriter(tf::data::IteratorStateWriter* writer,
                   const std::string& prefix, int64_t fingerprint);

  void Integer(const std::string& key, int64_t value);
  void Integers(const std::string& key, const std::vector<int64_t>& values);
  // Symbolic checkpoints keep `value` by reference: never write into it again.
  void Tensor(const std::string& key, const tf::Tensor& value);

 private:
  tf::data::IteratorStateWriter* writer_;
  const std::string& prefix_;
};

class CheckpointReader {
 public:
  // Refuses a checkpoint of a later format, or of another dataset.
  CheckpointReader(tf::data::IteratorStateReader* reader,
                   const std::string& prefix, int64_t fingerprint);

  int64_t Integer(const std::string& key, int64_t minimum = 0,
                  int64_t maximum = kInt64Max) const;
  std::vector<int64_t> Integers(const std::string& key, int64_t minimum = 0,
                                int64_t maximum = kInt64Max) const;
  tf::Tensor Tensor(const std::string& key, tf::DataType dtype) const;

  // Throws kDataLoss about `key` unless `condition` holds.
  void Expect(bool condition, const std::string& key) const;

 private:
  tf::data::IteratorStateReader* reader_;
  const std::string& prefix_;
};

// A new tensor. Throws if it would be over `max_bytes` or memory runs out.
tf::Tensor Allocate(tf::Allocator* allocator, tf::DataType dtype,
                    absl::Span<const int64_t> shape,
                    int64_t max_bytes = kMaxTensorBytes);

// The scalar variant that tf.data carries under a RaggedTensorSpec.
tf::Tensor MakeRagged(tf::Tensor values, const std::vector<tf::Tensor>& splits);

// The tensor itself or, for a ragged one, its values and splits.
std::vector<tf::Tensor> DenseParts(const tf::Tensor& tensor);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_KERNEL_DATASET_H_
