#ifndef TFDATA_EXT_KERNELS_OPS_MIX_ROWS_H_
#define TFDATA_EXT_KERNELS_OPS_MIX_ROWS_H_

// Makes a batch out of the rows of other batches.

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {

// What a row holds in one of its tensors, and how such rows are batched.
struct RowForm {
  // Throws if the fields do not fit together.
  void Validate() const;
  bool is_ragged() const { return ragged_rank > 0 && pad_multiple == 0; }
  // How many values the dimensions after the ragged ones hold.
  int64_t width() const;

  tf::DataType dtype;
  // -1 where rows differ, which is only among the first `ragged_rank`.
  std::vector<int64_t> shape;
  int ragged_rank;
  // 0 for no padding.
  int64_t pad_multiple;
  // The bytes of one value.
  std::string pad;
};

// An input's element, which is a batch of rows or else a single one.
class Rows {
 public:
  // Each tensor may be dense or ragged. Throws unless it fits its form.
  Rows(std::vector<tf::Tensor> element, const std::vector<RowForm>& forms,
       bool is_batch);

  struct Column {
    tf::Tensor values;
    // For each of the form's ragged dimensions.
    std::vector<std::vector<int64_t>> splits;
  };

  int64_t count() const { return count_; }
  const std::vector<tf::Tensor>& element() const { return element_; }
  const Column& column(int index) const { return columns_[index]; }

 private:
  std::vector<tf::Tensor> element_;
  std::vector<Column> columns_;
  int64_t count_ = 1;
};

// A row of a batch that is being made.
struct Pick {
  int32_t source;
  int32_t row;
};

std::vector<tf::Tensor> GatherRows(const std::vector<const Rows*>& sources,
                                   const std::vector<Pick>& picks,
                                   const std::vector<RowForm>& forms,
                                   tf::Allocator* allocator);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_MIX_ROWS_H_
