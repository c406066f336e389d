// Ext>DatasetOutline: a dataset's graph without its data, for Python to see the
// arguments that TensorFlow's own datasets do not keep.

#include <string>
#include <utility>
#include <vector>

#include "kernels/ops/base/kernel_dataset.h"
#include "tensorflow/core/data/serialization_utils.h"

namespace tfdata_ext {
namespace {

class DatasetOutlineOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    tf::data::DatasetBase* dataset = nullptr;
    OP_REQUIRES_OK(
        ctx, tf::data::GetDatasetFromVariantTensor(ctx->input(0), &dataset));
    std::vector<std::pair<std::string, tf::Tensor>> left_out;
    tf::GraphDef graph;
    std::string last_node;
    OP_REQUIRES_OK(ctx, tf::data::AsGraphDefForRewrite(ctx, dataset, &left_out,
                                                       &graph, &last_node));
    ctx->set_output(0, tf::Tensor(tf::tstring(graph.SerializeAsString())));
  }
};

REGISTER_OP("Ext>DatasetOutline")
    .Input("dataset: variant")
    .Output("graph: string")
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("Ext>DatasetOutline").Device(tf::DEVICE_CPU),
                        DatasetOutlineOp);

}  // namespace
}  // namespace tfdata_ext
