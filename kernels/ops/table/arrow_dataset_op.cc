// Rows of Arrow tables and of IPC and Parquet files, or lists of such rows.

#include <optional>

#include "kernels/ops/source/indexed_dataset.h"
#include "kernels/ops/table/list_plan.h"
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
         shuffles(), is_batched(), signature(), related_.get(),
         lists_ ? &*lists_ : nullptr},
        workers);
  }
  std::string IteratorName() const override { return "ArrowDataset"; }

 private:
  int64_t ExportedStateBytes() const override {
    return state().ExportedBytes() + (related_ ? related_->ExportedBytes() : 0);
  }
  void MakeIndex();

  std::optional<TablePlan> plan_;
  std::shared_ptr<RelatedTables> related_;
  std::optional<ListPlan> lists_;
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
  const Message* const lists = message.Find("lists");
  const bool has_batches_of_rows = is_batched() || lists;
  tf::DataTypeVector types =
      related_ ? related_->OutputTypes(plan_->conversion, has_batches_of_rows)
               : plan_->conversion.OutputTypes(has_batches_of_rows);
  if (lists) {
    lists_.emplace(*lists, tensors, *plan_, related_.get());
    types = lists_->OutputTypes(is_batched());
  }
  message.CheckAllRead();
  Require(types == output_dtypes(), "output_types must be ",
          tf::DataTypeVectorString(types), ".");
  MakeIndex();
}

void ArrowDataset::MakeIndex() {
  pool_bytes_ = plan_->pool_bytes;
  const bool is_addressable = plan_->is_addressable;
  if (lists_ && !lists_->rows().is_adjacent()) {
    // Any row may come at any time, so all are loaded, in their stored order.
    index_.emplace(plan_->block_sizes, plan_->Selection(),
                   TableIndex::Reading{is_addressable,
                                       is_addressable,
                                       kInt64Max,
                                       {},
                                       /*keeps=*/!is_addressable});
    if (lists_->rows().count() > 0) segments_.Add(lists_->rows().count(), 0);
    return;
  }
  is_decoded_ = !is_addressable;
  index_.emplace(plan_->block_sizes, plan_->Selection(),
                 TableIndex::Reading{is_addressable, shuffles(), pool_bytes_,
                                     lanes(), keeps_rows() && is_decoded_,
                                     lists_ ? &lists_->rows() : nullptr,
                                     int64_t(plan_->conversion.leaves.size())});
  segments_ = index_->dealt_segments();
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
