#include "kernels/ops/table/probes.h"

#include <algorithm>

#include "kernels/core/base/error.h"
#include "kernels/core/keys/groups.h"

namespace tfdata_ext {

ProbePlan::ProbePlan(const Message& message)
    : first_output(message["first_output"].Integer()),
      has_time(message.Flag("has_time")) {
  for (const Message& column : message.List("key")) {
    names.push_back(column["name"].Text());
    ticks.push_back(column.Integer("tick", 0));
  }
  Require(!names.empty(), "A key needs a column.");
}

void ProbePlan::CheckWithin(int64_t outputs) const {
  Require(0 <= first_output && first_output <= outputs - output_count(),
          "The plan's key \"", names[0], "\" is out of range.");
}

Probes::Probes(const ProbePlan& plan, const std::function<Shaped(int)>& output)
    : plan_(plan) {
  for (int64_t i = 0; i < plan.output_count(); ++i) {
    outputs_.push_back(output(plan.first_output + i));
    Require(outputs_.back().values.dims() > 0, "A key needs rows.");
  }
  SpreadOverLists();
  for (size_t i = 0; i < plan.names.size(); ++i) {
    key_.push_back(ColumnAt(i));
    key_.back().tick = plan.ticks[i];
  }
  if (!plan.has_time) return;
  const KeyColumn time = ColumnAt(plan.names.size());
  lacks_time_ = time.is_null;
  times_.resize(count());
  if (time.kind == KeyColumn::kReal) {
    const auto* const reals = static_cast<const double*>(time.values);
    std::transform(reals, reals + count(), times_.begin(), OrderedBits);
  } else {
    std::copy_n(static_cast<const int64_t*>(time.values), count(),
                times_.begin());
  }
}

// A column of single values stands beside each item of the others.
void Probes::SpreadOverLists() {
  for (const Shaped& output : outputs_) {
    if (Axes own = output.axes(); own.rank() > axes_.rank()) axes_ = own;
  }
  std::vector<int64_t> rows;
  for (Shaped& output : outputs_) {
    const Axes own = output.axes();
    if (own == axes_) continue;
    if (own.rank() > 1 || own.rows() != axes_.rows()) {
      throw Error(Error::kInvalidArgument, "A Lookup on \"", plan_.names[0],
                  "\" pairs the items of lists that differ in length")
          .Advise("Store them as one list of structs.");
    }
    if (rows.empty()) rows = axes_.RowOfEachItem();
    output.values = TakeRows(output.values, rows, {}, tf::cpu_allocator());
  }
}

KeyColumn Probes::ColumnAt(int index) {
  const tf::Tensor& values = outputs_[2 * index].values;
  const tf::Tensor& marks = outputs_[2 * index + 1].values;
  Require(marks.dtype() == tf::DT_BOOL, "A key's null marks must be bool.");
  const auto* const is_null = static_cast<const bool*>(marks.data());
  switch (values.dtype()) {
    case tf::DT_INT64:
      return {KeyColumn::kSigned, values.data(), is_null};
    case tf::DT_UINT64:
      return {KeyColumn::kUnsigned, values.data(), is_null};
    case tf::DT_DOUBLE:
      return {KeyColumn::kReal, values.data(), is_null};
    case tf::DT_STRING: {
      const auto* const strings = static_cast<tf::tstring*>(values.data());
      texts_.emplace_back(strings, strings + count());
      return {KeyColumn::kText, texts_.back().data(), is_null};
    }
    default:
      throw Error(Error::kInvalidArgument, "A key cannot be read as ",
                  tf::DataTypeString(values.dtype()), ".");
  }
}

void Probes::DropTimeless(int32_t* key_numbers) const {
  for (size_t i = 0; i < times_.size(); ++i) {
    if (lacks_time_[i]) key_numbers[i] = KeyNumbers::kNone;
  }
}

std::string Probes::ShownKey(int64_t probe) const {
  std::string shown;
  for (size_t i = 0; i < key_.size(); ++i) {
    if (plan_.names[i].empty()) continue;
    shown += (shown.empty() ? "" : ", ") + plan_.names[i] + "=" +
             ShownValue(key_[i], probe);
  }
  return shown;
}

}  // namespace tfdata_ext
