#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_INDEXED_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_INDEXED_DATASET_H_

// Batching, shuffling, splits and checkpoints for sources whose items can be
// counted and read by number.

#include <cstdint>
#include <memory>
#include <mutex>

#include "kernels/core/order/order.h"
#include "kernels/ops/source/item_source.h"
#include "kernels/ops/source/source_dataset.h"

// Starts an op's definition with the arguments that IndexedDataset reads.
#define REGISTER_INDEXED_DATASET_OP(name) \
  REGISTER_OP(name)                       \
      .Input("state: variant")            \
      .Input("signature: int64")          \
      .Input("batch_size: int64")         \
      .Input("drop_remainder: bool")      \
      .Input("max_batches: int64")        \
      .Input("shuffle: bool")             \
      .SetDoNotOptimize()                 \
      .OUTPUTS_DATASET()

// Ends it with those that came after format 1. Without `lanes`, it has that
// format's order. The first four are as in Lanes. With `row_shapes`, one for
// each output, every batch up to `max_batches` is filled up to its size.
#define ORDER_ATTRS()                    \
  Attr("lanes: int >= 0 = 0")            \
      .Attr("first_lane: int >= 0 = 0")  \
      .Attr("owned_lanes: int >= 1 = 1") \
      .Attr("total_items: int >= 0 = 0") \
      .Attr("keeps_rows: bool = false")  \
      .Attr("row_shapes: list(shape) = []")

namespace tfdata_ext {

class IndexedDataset : public SourceDataset {
 public:
  int64_t CardinalityInternal(tf::data::CardinalityOptions) const final;
  int64_t SplitCount() const final;

  bool shuffles() const { return shuffle_; }
  bool is_batched() const { return batch_size_ > 0; }
  const Lanes& lanes() const { return lanes_; }
  // Whether decoded rows stay for later epochs.
  bool keeps_rows() const { return keeps_rows_; }
  int64_t signature() const { return signature_; }

 protected:
  explicit IndexedDataset(tf::OpKernelContext* ctx);

  // For one iterator. `workers` is destroyed before the result.
  virtual std::unique_ptr<ItemSource> MakeSource(Workers* workers) const = 0;
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const final;

  // Checkpoints hold it in their keys.
  virtual std::string IteratorName() const {
    return type_string().substr(type_string().find('>') + 1);
  }

  // A subclass's constructor sets these.
  Segments segments_;
  int64_t pool_bytes_ = 0;
  // Whether segments have to be decoded.
  bool is_decoded_ = false;
  // Whether the signature leaves out the data, so that items are sampled.
  bool is_in_memory_ = false;

 private:
  class Iterator;

  int64_t step() const { return std::max<int64_t>(batch_size_, 1); }
  int64_t BatchesIn(int64_t items) const;
  bool pads() const { return !row_shapes_.empty(); }
  // Whether a split is a segment, and not so many positions.
  bool splits_by_segment() const;
  int64_t FindSplitSize() const;
  void CheckOrder() const;
  // Where format 1 goes on. It lives as long as the state.
  const IndexedDataset& ReleasedTwin() const;
  int64_t Fingerprint(bool has_released_order) const;

  // Zero for single items.
  const int64_t batch_size_;
  const bool drop_remainder_;
  // Lets all shards end after the same number of batches.
  const int64_t max_batches_;
  const bool shuffle_;
  const int64_t signature_;
  Lanes lanes_;
  bool keeps_rows_ = false;
  std::vector<tf::PartialTensorShape> row_shapes_;
  mutable std::once_flag split_once_;
  mutable int64_t split_size_ = 0;
  mutable std::once_flag fingerprint_once_;
  mutable int64_t fingerprint_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_INDEXED_DATASET_H_
