#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_BATCH_MAKER_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_BATCH_MAKER_H_

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "kernels/core/base/workers.h"
#include "kernels/core/order/look_ahead.h"
#include "kernels/ops/source/item_source.h"

namespace tfdata_ext {

// The threads and readers that make one iterator's elements.
class BatchMaker {
 public:
  struct Shape {
    int64_t items;
    bool is_batch;
  };
  // A bad value takes the place of its batch.
  struct Element {
    std::vector<tf::Tensor> tensors;
    std::exception_ptr fault;
  };

  // `order` must outlive this.
  BatchMaker(
      const std::function<std::unique_ptr<ItemSource>(Workers*)>& make_source,
      const EpochOrder& order, Shape shape, tf::Allocator* allocator);

  // The whole element at the start of `positions`, made ahead. Otherwise the
  // caller makes it, from Add and Fill.
  std::optional<Element> TakeAhead(Span positions, int threads,
                                   const std::set<int64_t>& damaged);
  // Says that the caller has moved without reading.
  void Skip();

  void Clear() { reader_->Clear(); }
  // As in ItemReader, for the items at the positions `now`.
  int64_t Add(Span now, int64_t horizon, std::set<int64_t>* damaged);
  // Throws a passing fault, since the caller must then stay where it is.
  Element Fill();

 private:
  LookAhead<Element>::Limits Limits() const;
  std::vector<Element> MakeAhead(Span positions, std::set<int64_t> damaged);
  Element Fill(ItemReader& reader) const;

  const EpochOrder& order_;
  const Shape shape_;
  tf::Allocator* const allocator_;
  std::unique_ptr<ItemSource> source_;
  std::unique_ptr<ItemReader> reader_;
  std::vector<Span> items_;
  int threads_ = 0;
  int64_t element_bytes_ = 1;
  // By the caller, since it last skipped.
  int64_t elements_made_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ItemReader>> idle_readers_;
  LookAhead<Element> ahead_;
  Workers workers_;  // Last, so that its threads end first.
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_BATCH_MAKER_H_
