#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_BLOCK_CACHE_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_BLOCK_CACHE_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/core/table/column.h"

namespace tfdata_ext {

// Holds the blocks that one reader wants, while other threads load them ahead.
class BlockCache {
 public:
  using Loader = std::function<std::shared_ptr<const Block>(int64_t)>;

  explicit BlockCache(Loader loader) : loader_(std::move(loader)) {}

  // Queues these blocks, in this order, and forgets all others.
  void Want(const std::vector<int64_t>& blocks);
  // Loads the block unless another thread has begun to. Throws what the loader
  // threw.
  std::shared_ptr<const Block> Get(int64_t block);

  // Loads queued blocks on the calling thread until Stop.
  void Work();
  void Stop();

 private:
  struct Entry {
    enum { kQueued, kLoading, kLoaded } state = kQueued;
    int64_t index;
    std::shared_ptr<const Block> block;
    std::exception_ptr error;
  };

  void LoadEntry(Entry& entry, std::unique_lock<std::mutex>& lock);

  const Loader loader_;
  // Guards what follows, and each entry.
  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable loaded_;
  std::map<int64_t, std::shared_ptr<Entry>> entries_;
  std::deque<std::shared_ptr<Entry>> queue_;
  bool stopped_ = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_BLOCK_CACHE_H_
