#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_LIST_PLAN_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_LIST_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/table/list_rows.h"
#include "kernels/ops/table/joiner.h"
#include "kernels/ops/table/table_plan.h"

namespace tfdata_ext {

// How the tensors of a table's rows become those of lists, from the message
// that `_lists/items.py` declares.
class ListPlan {
 public:
  struct Output {
    tf::DataType dtype;
    // Whether it is of a list's first row, and has no axis for the list.
    bool is_static;
    // It is written again and again over the places that have no row.
    std::string padding;
    // Of one row, with -1 where rows differ.
    std::vector<int64_t> row_shape;
    // Of a batch of rows.
    int64_t ragged_rank;
  };

  // The table's own outputs that have a time's values and its null marks.
  struct Time {
    int values;
    int marks;
  };

  // `related` may be null. Throws unless the fields agree with each other.
  ListPlan(const Message& message, const PlanTensors& tensors,
           const TablePlan& table, const RelatedTables* related);

  tf::DataTypeVector OutputTypes(bool is_batched) const;
  const ListRows& rows() const { return *rows_; }
  // Whether this output of the table may be packed with others.
  bool Packs(int output) const {
    return along.outputs[output] && !times[output];
  }

  // The number of this shard's first list among those of all shards.
  const int64_t first_list;
  // Longer lists are sampled. With 0, the batch's longest list sets it.
  const int64_t size;
  std::vector<Output> outputs;
  // What orders each list, and what the histories end before.
  std::optional<Time> order;
  std::vector<Time> history_times;
  // By output of the table: whether it is one of those times.
  std::vector<bool> times;
  // What is made of all rows of a list, and what of its first.
  JoinShare along, first;

 private:
  void ReadRows(const Message& message, const PlanTensors& tensors,
                int64_t row_count);
  void AddTimes(const ConversionPlan& own, const RelatedTables* related,
                bool has_order);

  tf::Tensor starts_, members_;
  std::optional<ListRows> rows_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_LIST_PLAN_H_
