#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_ITEM_SOURCE_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_ITEM_SOURCE_H_

// What an IndexedDataset's iterator needs of its subclass.

#include <cstdint>
#include <limits>
#include <memory>
#include <set>
#include <vector>

#include "kernels/core/base/workers.h"
#include "kernels/core/order/order.h"
#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {

// Makes batches out of items, for one thread at a time.
class ItemReader {
 public:
  virtual ~ItemReader() = default;

  // Says that these batches will be added next, in order. None ends that.
  virtual void Expect(const std::vector<std::vector<Span>>& batches) {}

  // Forgets the items added so far.
  virtual void Clear() = 0;
  // Returns how many items were added, which leaves out those of `damaged`
  // blocks. On finding another such block, it adds it there and throws.
  virtual int64_t Add(const std::vector<Span>& items,
                      std::set<int64_t>* damaged) = 0;
  // The added items, perhaps none, as a batch, or the only one by itself.
  virtual std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                                       bool as_batch) = 0;
  // What has been made since the last call counts only if this returns. If a
  // file has changed meanwhile, it adds its blocks to `damaged` and throws.
  // After a passing fault, the source must be made anew.
  virtual void Confirm(std::set<int64_t>* damaged) {}
};

// What the readers of one iterator share.
class ItemSource {
 public:
  virtual ~ItemSource() = default;

  // Before any reader is made. The key is for what an epoch draws anew.
  virtual void BeginEpoch(uint64_t key) {}
  // From any thread.
  virtual std::unique_ptr<ItemReader> MakeReader() = 0;

  // Says that the positions `now` are about to be read, and then those up to
  // `horizon`. Returns the position up to which readers may go.
  virtual int64_t Anticipate(const EpochOrder& order, Span now, int64_t horizon,
                             int threads) {
    return horizon;
  }
  virtual void ForgetPassingFaults() {}

  // Threads that wait more than they work, so that they need no cores.
  virtual int waiting_threads() const { return 0; }
  // How many may work beside the caller, for the memory that each takes.
  virtual int thread_limit() const { return std::numeric_limits<int>::max(); }
  // How many items a reader gains from expecting at once.
  virtual int64_t items_to_expect() const { return 0; }
};

// For a dataset that holds all that its readers need.
template <typename Reader, typename Dataset>
class LoadedItems : public ItemSource {
 public:
  explicit LoadedItems(const Dataset& dataset) : dataset_(dataset) {}

  std::unique_ptr<ItemReader> MakeReader() override {
    return std::make_unique<Reader>(dataset_);
  }

 private:
  const Dataset& dataset_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_ITEM_SOURCE_H_
