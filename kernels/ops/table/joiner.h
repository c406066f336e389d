#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_JOINER_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_JOINER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/ops/table/related_tables.h"

namespace tfdata_ext {

// What some of an element's tensors need.
struct JoinShare {
  // Without `tables`, the results are the table's own outputs.
  static JoinShare Of(const RelatedTables* tables, int own_outputs,
                      std::vector<bool> results);

  bool is_empty() const;

  // A flag for each result, each of the table's own outputs, and each relation.
  std::vector<bool> results, outputs, relations;
};

// Makes an element from a table's own outputs and its side tables, for one
// thread at a time.
class Joiner {
 public:
  // `tables` must outlive this.
  explicit Joiner(RelatedTables& tables);

  // `own` are batches, even of the one row that there is without `as_batch`.
  std::vector<tf::Tensor> Join(const std::vector<tf::Tensor>& own,
                               tf::Allocator* allocator, bool as_batch) {
    return Join(nullptr, own, own, allocator, as_batch);
  }
  // Batches, of which those that `share` lacks are empty. Histories take their
  // keys and times from `for_histories`.
  std::vector<tf::Tensor> JoinShareOf(
      const JoinShare& share, const std::vector<tf::Tensor>& own,
      const std::vector<tf::Tensor>& for_histories, tf::Allocator* allocator) {
    return Join(&share, own, for_histories, allocator, true);
  }

 private:
  using Piece = RelatedTables::Piece;
  using Relation = RelatedTables::Relation;
  using Result = RelatedTables::Result;

  std::vector<tf::Tensor> Join(const JoinShare* share,
                               const std::vector<tf::Tensor>& own,
                               const std::vector<tf::Tensor>& for_histories,
                               tf::Allocator* allocator, bool as_batch);
  Matches Find(const Relation& relation, const std::vector<tf::Tensor>& own);
  Matches FindNested(const Relation& relation);
  const SideTable& SideOf(int relation) const;
  // With a row for each item of its relation.
  Shaped ColumnOf(int relation, int column);
  tf::Tensor Observed(int relation, tf::DataType dtype);
  tf::Tensor Ages(int relation, tf::DataType dtype);
  Shaped RowsOf(const Piece& piece, tf::DataType dtype);
  Shaped Stacked(const Result& result);
  tf::Tensor Make(const Result& result, bool as_batch);

  RelatedTables& tables_;
  // By side.
  std::vector<std::optional<Conversion>> conversions_;
  // These are of the batch at hand.
  const std::vector<tf::Tensor>* own_ = nullptr;
  tf::Allocator* allocator_ = nullptr;
  std::vector<Matches> matches_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_JOINER_H_
