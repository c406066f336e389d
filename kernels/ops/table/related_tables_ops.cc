// The ops that make and load RelatedTables, and the variant that holds them.

#include "kernels/core/base/stop_scope.h"
#include "kernels/ops/table/related_tables.h"
#include "tensorflow/core/framework/variant_op_registry.h"

namespace tfdata_ext {
namespace {

constexpr char kTypeName[] = "tfdata_ext::RelatedTables";

// Exported as the inputs that it was made from.
struct RelatedVariant {
  std::string TypeName() const { return kTypeName; }
  std::string DebugString() const { return kTypeName; }

  void Encode(tf::VariantTensorData* data) const {
    if (!tables) return;
    *data->add_tensors() = tables->plan();
    for (const tf::Tensor& own : tables->tensors()) *data->add_tensors() = own;
  }

  bool Decode(tf::VariantTensorData data) {
    const std::vector<tf::Tensor>& inputs = data.tensors();
    return !inputs.empty() && Guarded([&] { Make(inputs); }).ok();
  }

  void Make(const std::vector<tf::Tensor>& inputs) {
    tables = std::make_shared<RelatedTables>(
        inputs[0], std::vector<tf::Tensor>(inputs.begin() + 1, inputs.end()));
  }

  std::shared_ptr<RelatedTables> tables;
};

class RelatedTablesOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    std::vector<tf::Tensor> inputs;
    for (int i = 0; i < ctx->num_inputs(); ++i) inputs.push_back(ctx->input(i));
    RelatedVariant variant;
    OP_REQUIRES_OK(ctx, Guarded([&] { variant.Make(inputs); }));
    tf::Tensor output(tf::DT_VARIANT, {});
    output.scalar<tf::Variant>()() = std::move(variant);
    ctx->set_output(0, output);
  }
};

class LoadRelatedTablesOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    const StopScope stop([manager = ctx->cancellation_manager()] {
      return manager && manager->IsCancelled();
    });
    OP_REQUIRES_OK(
        ctx, Guarded([&] { RelatedTables::From(ctx->input(0))->Load(); }));
  }
};

class RelatedTablesProgressOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] {
                     const auto tables = RelatedTables::From(ctx->input(0));
                     ctx->set_output(0, tf::Tensor(tables->progress()));
                   }));
  }
};

}  // namespace

std::shared_ptr<RelatedTables> RelatedTables::From(const tf::Tensor& tensor) {
  const RelatedVariant* variant =
      tensor.dims() == 0 ? tensor.scalar<tf::Variant>()().get<RelatedVariant>()
                         : nullptr;
  Require(variant && variant->tables,
          "tables must be the output of Ext>RelatedTables.");
  return variant->tables;
}

REGISTER_OP("Ext>RelatedTables")
    // The message of RelatedTables, and the tensors that it refers to.
    .Input("plan: string")
    .Input("tensors: tensor_types")
    .Output("tables: variant")
    .Attr("tensor_types: list(type)")
    .SetDoNotOptimize()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("Ext>RelatedTables").Device(tf::DEVICE_CPU),
                        RelatedTablesOp);

// Without this, they are loaded for the first batch.
REGISTER_OP("Ext>LoadRelatedTables")
    .Input("tables: variant")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);
REGISTER_KERNEL_BUILDER(Name("Ext>LoadRelatedTables").Device(tf::DEVICE_CPU),
                        LoadRelatedTablesOp);

REGISTER_OP("Ext>RelatedTablesProgress")
    .Input("tables: variant")
    .Output("fraction: double")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(
    Name("Ext>RelatedTablesProgress").Device(tf::DEVICE_CPU),
    RelatedTablesProgressOp);

}  // namespace tfdata_ext

namespace tensorflow {
REGISTER_UNARY_VARIANT_DECODE_FUNCTION(tfdata_ext::RelatedVariant,
                                       tfdata_ext::kTypeName);
}  // namespace tensorflow
