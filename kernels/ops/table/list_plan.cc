#include "kernels/ops/table/list_plan.h"

#include "kernels/core/keys/groups.h"

namespace tfdata_ext {

// The rows' tensors are one for each of "outputs" and then, with "has_time",
// the values and null marks of the time that orders a list.
ListPlan::ListPlan(const Message& message, const PlanTensors& tensors,
                   const TablePlan& table, const RelatedTables* related)
    : first_list(message["first_list"].Integer()),
      size(message.Integer("size", 0)) {
  Require(first_list >= 0 && 0 <= size && size <= kMaxGroupedRows,
          "The lists' first_list or size is out of range.");
  ReadRows(message, tensors, table.Selection().count());
  const ConversionPlan& own = table.conversion;
  const size_t results =
      related ? related->results().size() : own.outputs.size();
  const bool has_order = message.Flag("has_time");
  const std::vector<Message>& messages = message.List("outputs");
  Require(messages.size() + 2 * has_order == results,
          "The lists must have an output for each tensor of their rows.");
  std::vector<bool> is_along(results), is_static(results);
  for (size_t i = 0; i < messages.size(); ++i) {
    const Message& output = messages[i];
    outputs.push_back(
        {related ? related->results()[i].dtype : own.outputs[i].dtype,
         output.Flag("is_static"), output["padding"].Text(),
         output.Integers("row_shape"), output["ragged_rank"].Integer()});
    Require(size_t(outputs[i].ragged_rank) <= outputs[i].row_shape.size(),
            "A list's ragged_rank must lie within its row_shape.");
    Require(outputs[i].padding.empty() == (outputs[i].dtype == tf::DT_STRING),
            "A list of numbers needs its padding.");
    (outputs[i].is_static ? is_static : is_along)[i] = true;
  }
  along = JoinShare::Of(related, own.outputs.size(), is_along);
  first = JoinShare::Of(related, own.outputs.size(), is_static);
  AddTimes(own, related, has_order);
}

void ListPlan::ReadRows(const Message& message, const PlanTensors& tensors,
                        int64_t row_count) {
  starts_ = tensors.Get(message["starts"], tf::DT_INT64, 1);
  const int32_t* members = nullptr;
  if (const Message* number = message.Find("members")) {
    members_ = tensors.Get(*number, tf::DT_INT32, 1);
    Require(members_.NumElements() == row_count,
            "The lists must have row_count members.");
    members = static_cast<const int32_t*>(members_.data());
  }
  rows_.emplace(static_cast<const int64_t*>(starts_.data()),
                starts_.NumElements() - 1, members, row_count);
}

void ListPlan::AddTimes(const ConversionPlan& own, const RelatedTables* related,
                        bool has_order) {
  times.resize(own.outputs.size());
  const auto is_column = [&](int output, tf::DataType dtype) {
    const ConversionPlan::Output& one = own.outputs.at(output);
    const Leaf& leaf = own.leaves[one.first_leaf];
    return one.dtype == dtype && !one.is_stack && leaf.dimensions.empty();
  };
  const auto checked = [&](Time time) {
    Require((is_column(time.values, tf::DT_INT64) ||
             is_column(time.values, tf::DT_DOUBLE)) &&
                is_column(time.marks, tf::DT_BOOL),
            "A list's time must be one int64 or float64 for each row.");
    times[time.values] = times[time.marks] = true;
    return time;
  };
  const auto output_of = [&](int result) {
    return related ? related->results()[result].pieces[0].column : result;
  };
  if (has_order)
    order = checked({output_of(outputs.size()), output_of(outputs.size() + 1)});
  if (!related) return;
  for (const RelatedTables::Relation& relation : related->relations()) {
    if (!relation.is_history || relation.parent != RelatedTables::kOwnTable)
      continue;
    const int end =
        relation.probes.first_output + relation.probes.output_count();
    history_times.push_back(checked({end - 2, end - 1}));
  }
}

tf::DataTypeVector ListPlan::OutputTypes(bool is_batched) const {
  tf::DataTypeVector types;
  for (const Output& output : outputs) {
    const bool is_ragged =
        output.ragged_rank > (output.is_static && !is_batched);
    types.push_back(is_ragged ? tf::DT_VARIANT : output.dtype);
  }
  return types;
}

}  // namespace tfdata_ext
