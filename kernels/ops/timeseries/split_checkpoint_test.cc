// A checkpoint of an iterator that takes splits, as a worker of the tf.data
// service makes for a snapshot. Python has no way to ask for one.

#include <algorithm>
#include <numeric>

#include "kernels/core/base/testing.h"
#include "kernels/ops/base/guard.h"
#include "kernels/ops/base/tensors.h"
#include "tensorflow/core/common_runtime/device_mgr.h"
#include "tensorflow/core/common_runtime/process_function_library_runtime.h"
#include "tensorflow/core/data/serialization_utils.h"
#include "tensorflow/core/framework/device.h"
#include "tensorflow/core/framework/device_factory.h"
#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/public/session_options.h"
#include "tensorflow/core/public/version.h"

namespace tfdata_ext {
namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t kRows = 200;

// Reads the numbers below kRows, shuffled, in batches of 2.
class Worker {
 public:
  Worker() {
    const auto number = [](int64_t value) { return tf::Tensor(value); };
    Numbers rows(kRows);
    std::iota(rows.begin(), rows.end(), 0);
    const tf::Tensor state =
        Run("Ext>SourceState", {},
            {number(7), number(0), tf::Tensor(tf::DT_STRING, {0})});
    tf::NodeDef def;
    for (const char* name : {"column_types", "output_types"})
      tf::AddNodeAttr(name, std::vector<tf::DataType>{tf::DT_INT64}, &def);
    for (const char* name :
         {"output_columns", "output_offsets", "output_counts"})
      tf::AddNodeAttr(name, Numbers{0}, &def);
    tf::AddNodeAttr(
        "output_shapes",
        std::vector<tf::PartialTensorShape>{tf::PartialTensorShape({-1})},
        &def);
    const tf::Tensor handle =
        Run("Ext>TimeseriesDataset", def,
            {state, number(0), number(2), tf::Tensor(false), number(kInt64Max),
             tf::Tensor(true), ToTensor(rows), ToTensor(Numbers{0}),
             ToTensor(Numbers{kRows}), number(1), number(1)});
    tf::data::DatasetBase* dataset = nullptr;
    ThrowIfError(tf::data::GetDatasetFromVariantTensor(handle, &dataset));
    std::vector<std::unique_ptr<tf::data::SplitProvider>> providers;
    ThrowIfError(dataset->MakeSplitProviders(&providers));
    params_->split_providers = {std::move(providers.at(0))};
    context_.emplace(*params_);
    ThrowIfError(
        dataset->MakeIterator(&*context_, nullptr, "Iterator", &iterator_));
  }

  Numbers Read(int64_t batches) {
    Numbers seen;
    for (bool end = false; batches > 0; --batches) {
      std::vector<tf::Tensor> element;
      ThrowIfError(iterator_->GetNext(&*context_, &element, &end));
      if (end) break;
      for (const int64_t row : ToVector<int64_t>(element[0]))
        seen.push_back(row);
    }
    return seen;
  }

  void RestoreFrom(Worker& other) {
    tf::data::SerializationContext saving(
        tf::data::SerializationContext::Params{});
    tf::data::VariantTensorDataWriter writer;
    ThrowIfError(other.iterator_->Save(&saving, &writer));
    std::vector<const tf::VariantTensorData*> data;
    writer.GetData(&data);
    tf::data::VariantTensorDataReader reader(data);
    ThrowIfError(iterator_->Restore(&*context_, &reader));
  }

 private:
  tf::Tensor Run(const char* op, tf::NodeDef def,
                 std::vector<tf::Tensor> inputs) {
    def.set_name("node");
    def.set_op(op);
    std::vector<tf::TensorValue> values;
    for (tf::Tensor& input : inputs) {
      def.add_input("input");
      values.emplace_back(&input);
    }
    const tf::OpDef* definition = nullptr;
    ThrowIfError(tf::OpRegistry::Global()->LookUpOpDef(op, &definition));
    tf::AddDefaultsToNodeDef(*definition, &def);
    absl::Status status;
    const auto kernel =
        tf::CreateOpKernel(tf::DEVICE_CPU, device_, tf::cpu_allocator(), def,
                           TF_GRAPH_DEF_VERSION, &status);
    ThrowIfError(status);
    std::function<void(std::function<void()>)> runner = [](auto work) {
      work();
    };
    const tf::AllocatorAttributes on_host;
    tf::OpKernelContext::Params params;
    params.device = device_;
    params.op_kernel = kernel.get();
    params.inputs = values;
    params.output_attr_array = &on_host;
    params.runner = &runner;
    params.function_library = runtime_.GetFLR(device_->name());
    tf::OpKernelContext context(&params);
    kernel->Compute(&context);
    ThrowIfError(context.status());
    params_.emplace(&context);
    return *context.mutable_output(0);
  }

  tf::StaticDeviceMgr devices_{
      tf::DeviceFactory::NewDevice("CPU", {}, "/job:worker/replica:0/task:0")};
  tf::Device* const device_ = devices_.HostCPU();
  const tf::FunctionLibraryDefinition no_functions_{tf::OpRegistry::Global()};
  tf::ProcessFunctionLibraryRuntime runtime_{
      &devices_,      tf::Env::Default(),    nullptr, TF_GRAPH_DEF_VERSION,
      &no_functions_, tf::OptimizerOptions()};
  std::optional<tf::data::IteratorContext::Params> params_;
  std::optional<tf::data::IteratorContext> context_;
  std::unique_ptr<tf::data::IteratorBase> iterator_;
};

TEST(EachPositionRestoresTheRest) {
  const Numbers whole = Worker().Read(kRows);
  Numbers sorted = whole;
  std::sort(sorted.begin(), sorted.end());
  EXPECT(sorted != whole &&
         std::unique(sorted.begin(), sorted.end()) - sorted.begin() == kRows);
  for (const int64_t batches : {0, 1, 37, 100}) {
    Worker running, restored;
    running.Read(batches);
    restored.RestoreFrom(running);
    EXPECT(restored.Read(kRows) ==
           Numbers(whole.begin() + 2 * batches, whole.end()));
  }
}

}  // namespace
}  // namespace tfdata_ext
