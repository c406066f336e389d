#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_RELATED_TABLES_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_RELATED_TABLES_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/ops/table/side_table.h"

namespace tfdata_ext {

// The side tables of a dataset, and how its tensors are made from them and from
// its own table's outputs, as `_related/joins.py` declares it. It travels as a
// scalar variant, so that a dataset's copies load them once. An exported graph
// holds the plan alone.
class RelatedTables {
 public:
  static constexpr int kOwnTable = -1;

  // A Lookup or a History.
  struct Relation {
    Relation(const Message& message, int64_t side_count, int64_t earlier_count);

    int side;
    // The relation whose table has the probes.
    int parent;
    ProbePlan probes;
    bool is_history;
    TimeSearch search;
    // What an Age is multiplied by.
    double age_unit = 1;
    // Whether it is looked up once for each of its parent's rows, and then has
    // the place that each has found.
    bool is_resolved;
    std::optional<EncodedRows> resolved;
  };

  // A tensor, or some places of a Stack.
  struct Piece {
    enum Kind { kColumn, kObserved, kAge };

    Kind kind;
    int relation;
    int column;
    std::vector<int64_t> places;
  };

  // One tensor of an element.
  struct Result {
    tf::DataType dtype;
    // In a batch.
    int64_t ragged_rank;
    bool is_tally;
    // 0 if its only piece is all of it.
    int64_t stack_width;
    std::vector<Piece> pieces;
  };

  RelatedTables(tf::Tensor plan, std::vector<tf::Tensor> tensors);

  static std::shared_ptr<RelatedTables> From(const tf::Tensor& tensor);

  const tf::Tensor& plan() const { return plan_; }
  const std::vector<tf::Tensor>& tensors() const { return tensors_.tensors; }
  int64_t max_tensor_bytes() const { return max_tensor_bytes_; }
  int64_t ExportedBytes() const;
  // Throws unless a table with these outputs can be joined.
  tf::DataTypeVector OutputTypes(const ConversionPlan& own,
                                 bool is_batched) const;

  // From any thread. It heeds the StopScope, and tries again only after a
  // passing fault.
  void Load();
  // From 0 to 1.
  double progress() const;

  // These may be used once it is loaded.
  const std::deque<SideTable>& sides() const { return sides_; }
  const std::vector<Relation>& relations() const { return relations_; }
  const std::vector<Result>& results() const { return results_; }

 private:
  Result ReadResult(const Message& message) const;
  void LoadValues(int side);

  const tf::Tensor plan_;
  const PlanTensors tensors_;
  int64_t max_tensor_bytes_ = kMaxTensorBytes;
  std::deque<SideTable> sides_;
  std::vector<Relation> relations_;
  std::vector<Result> results_;

  std::timed_mutex loading_;
  std::atomic<bool> is_loaded_ = false;
  std::exception_ptr fault_;
  int64_t rows_to_read_ = 0;
  std::atomic<int64_t> rows_read_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_RELATED_TABLES_H_
