#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_SEQUENCES_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_SEQUENCES_H_

// An element of tf.data, seen as sequences of tokens with no copy.

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/ops/base/tensors.h"
#include "tensorflow/core/kernels/ragged_tensor_variant.h"

namespace tfdata_ext {

struct Tokens {
  const tf::Tensor* values;
  int64_t start;
  int64_t length;
};

// One leaf, in any of the forms that tf.data gives it: a dense vector, a ragged
// tensor as a scalar variant or, after `batch`, a variant for each sequence.
class LeafSequences {
 public:
  // `leaf` must outlive this. Throws unless it holds sequences of `dtype`.
  LeafSequences(const tf::Tensor& leaf, tf::DataType dtype) {
    if (leaf.dtype() != tf::DT_VARIANT) {
      values_ = &Checked(leaf, dtype);
      return;
    }
    const auto* variants = static_cast<const tf::Variant*>(leaf.data());
    if (leaf.dims() > 0) {
      count_ = leaf.NumElements();
      parts_ = variants;
      for (int64_t i = 0; i < count_; ++i) {
        const tf::RaggedTensorVariant& part = Ragged(parts_[i]);
        RequireRank(leaf.dims() + part.ragged_rank() + 1, 2);
        Checked(part.values(), dtype);
      }
      return;
    }
    const tf::RaggedTensorVariant& ragged = Ragged(*variants);
    values_ = &Checked(ragged.values(), dtype);
    if (ragged.ragged_rank() == 0) return;
    RequireRank(ragged.ragged_rank() + 1, 2);
    TakeSplits(ragged.splits(0));
  }

  int64_t count() const { return count_; }

  Tokens operator[](int64_t i) const {
    if (splits_) return {values_, Split(i), Split(i + 1) - Split(i)};
    const tf::Tensor* values = parts_ ? &Ragged(parts_[i]).values() : values_;
    return {values, 0, values->NumElements()};
  }

 private:
  static void RequireRank(int rank, int expected) {
    if (rank == expected) return;
    throw Error(Error::kInvalidArgument,
                "pack needs a sequence of rank 1 or a ragged batch of them, "
                "but got a tensor of rank ",
                rank)
        .Advise("Reshape it, or unbatch it first.");
  }

  static const tf::Tensor& Checked(const tf::Tensor& values,
                                   tf::DataType dtype) {
    RequireRank(values.dims(), 1);
    if (values.dtype() == dtype) return values;
    throw Error(Error::kInvalidArgument, "A sequence holds ",
                tf::DataTypeString(values.dtype()), " in place of ",
                tf::DataTypeString(dtype), ".");
  }

  static const tf::RaggedTensorVariant& Ragged(const tf::Variant& variant) {
    const auto* ragged = variant.get<tf::RaggedTensorVariant>();
    Require(ragged,
            "pack needs dense or ragged tensors, but got a variant "
            "that is neither.");
    return *ragged;
  }

  // They may come from a damaged checkpoint.
  void TakeSplits(const tf::Tensor& splits) {
    has_wide_splits_ = splits.dtype() == tf::DT_INT64;
    splits_ = splits.data();
    count_ = splits.NumElements() - 1;
    bool is_valid = (has_wide_splits_ || splits.dtype() == tf::DT_INT32) &&
                    count_ >= 0 && Split(0) == 0 &&
                    Split(count_) == values_->NumElements();
    for (int64_t i = 0; is_valid && i < count_; ++i) {
      is_valid = Split(i) <= Split(i + 1);
    }
    if (is_valid) return;
    throw Error(Error::kInvalidArgument,
                "The row_splits of a ragged tensor do not rise from 0 to its ",
                values_->NumElements(), " values")
        .Advise("Make it with validate=True to find the cause.");
  }

  int64_t Split(int64_t i) const {
    return has_wide_splits_ ? static_cast<const int64_t*>(splits_)[i]
                            : static_cast<const int32_t*>(splits_)[i];
  }

  int64_t count_ = 1;
  const tf::Tensor* values_ = nullptr;
  const void* splits_ = nullptr;
  bool has_wide_splits_ = true;
  const tf::Variant* parts_ = nullptr;
};

class Sequences {
 public:
  // Throws unless each leaf holds as many sequences, of its type in `dtypes`.
  Sequences(std::vector<tf::Tensor> element, const tf::DataTypeVector& dtypes)
      : element_(std::move(element)) {
    for (size_t i = 0; i < element_.size(); ++i) {
      const int64_t own = leaves_.emplace_back(element_[i], dtypes[i]).count();
      if (own == count()) continue;
      throw Error(Error::kInvalidArgument, "The tensors of one batch hold ",
                  count(), " and ", own, " sequences")
          .Advise("Batch them together before pack.");
    }
  }
  Sequences(const Sequences&) = delete;

  const std::vector<tf::Tensor>& element() const { return element_; }
  int64_t count() const { return leaves_[0].count(); }
  Tokens At(size_t leaf, int64_t i) const { return leaves_[leaf][i]; }

  // Throws if the leaves disagree about it.
  int64_t Length(int64_t i) const {
    const int64_t length = At(0, i).length;
    for (size_t leaf = 1; leaf < leaves_.size(); ++leaf) {
      if (At(leaf, i).length == length) continue;
      throw Error(Error::kInvalidArgument,
                  "The tensors of one sequence have the lengths ", length,
                  " and ", At(leaf, i).length)
          .Advise("Give pack one value for each token in each of them.");
    }
    return length;
  }

 private:
  const std::vector<tf::Tensor> element_;
  std::vector<LeafSequences> leaves_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_SEQUENCES_H_
