// Rows of Arrow tables and of IPC and Parquet files.

#include <optional>

#include "kernels/ops/source/indexed_dataset.h"
#include "kernels/ops/table/related_tables.h"
#include "kernels/ops/table/released_plan.h"
#include "kernels/ops/table/table_items.h"
#include "kernels/ops/table/table_plan.h"

namespace tfdata_ext {
namespace {

constexpr char kReleasedOp[] = "Ext>ArrowDataset";

class ArrowDataset : public IndexedDataset {
 public:
  explicit ArrowDataset(tf::OpKernelContext* ctx);

 protected:
  std::unique_ptr<ItemSource> MakeSource(Workers* workers) const override {
    return MakeTableItems(
        {plan_->conversion, plan_->files, plan_->blocks, *index_, state(),
         shuffles(), is_batched(), signature(), related_.get()},
        workers);
  }
  std::string IteratorName() const override { return "ArrowDataset"; }

 private:
  int64_t ExportedStateBytes() const override {
    return state().ExportedBytes() + (related_ ? related_->ExportedBytes() : 0);
  }

  std::optional<TablePlan> plan_;
  std::shared_ptr<RelatedTables> related_;
  std::optional<TableIndex> index_;
};

ArrowDataset::ArrowDataset(tf::OpKernelContext* ctx) : IndexedDataset(ctx) {
  is_in_memory_ = state().table() != nullptr;
  const bool is_released = type_string() == kReleasedOp;
  PlanTensors tensors;
  if (!is_released) tensors.tensors = InputList("tensors");
  const Message message = is_released
                              ? ReleasedPlan(ctx, &tensors)
                              : Message::Parse(Scalar<tf::tstring>("plan"));
  plan_.emplace(message, tensors, is_in_memory_);
  if (const Message* related = message.Find("related"))
    related_ = RelatedTables::From(tensors.Get(*related, tf::DT_VARIANT, 0));
  message.CheckAllRead();
  const tf::DataTypeVector types =
      related_ ? related_->OutputTypes(plan_->conversion, is_batched())
               : plan_->conversion.OutputTypes(is_batched());
  Require(types == output_dtypes(), "output_types must be ",
          tf::DataTypeVectorString(types), ".");

  pool_bytes_ = plan_->pool_bytes;
  is_decoded_ = !plan_->is_addressable;
  index_.emplace(plan_->block_sizes, plan_->Selection(),
                 TableIndex::Reading{!is_decoded_, shuffles(), pool_bytes_,
                                     lanes(), keeps_rows() && is_decoded_});
  segments_ = index_->segments();
}

REGISTER_INDEXED_DATASET_OP("Ext>TableDataset")
    // The message of a TablePlan, and the tensors that it refers to.
    .Input("plan: string")
    .Input("tensors: tensor_types")
    .Attr("tensor_types: list(type)")
    .ORDER_ATTRS();

REGISTER_KERNEL_BUILDER(Name("Ext>TableDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<ArrowDataset>);
REGISTER_KERNEL_BUILDER(Name(kReleasedOp).Device(tf::DEVICE_CPU),
                        KernelDatasetOp<ArrowDataset>);

}  // namespace
}  // namespace tfdata_ext
