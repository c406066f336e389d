#include "kernels/core/table/block_cache.h"

namespace tfdata_ext {

void BlockCache::Want(const std::vector<int64_t>& blocks) {
  std::lock_guard lock(mutex_);
  std::map<int64_t, std::shared_ptr<Entry>> wanted;
  queue_.clear();
  for (int64_t block : blocks) {
    std::shared_ptr<Entry> entry = std::move(entries_[block]);
    if (!entry) entry = std::make_shared<Entry>(Entry{Entry::kQueued, block});
    if (entry->state == Entry::kQueued) queue_.push_back(entry);
    wanted[block] = std::move(entry);
  }
  entries_ = std::move(wanted);
  queued_.notify_all();
}

std::shared_ptr<const Block> BlockCache::Get(int64_t block) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(block);
  if (found == entries_.end()) {
    lock.unlock();
    return loader_(block);
  }
  const std::shared_ptr<Entry> entry = found->second;
  LoadEntry(*entry, lock);
  loaded_.wait(lock, [&] { return entry->state == Entry::kLoaded; });
  if (entry->error) std::rethrow_exception(entry->error);
  return entry->block;
}

void BlockCache::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    queued_.wait(lock, [&] { return stopped_ || !queue_.empty(); });
    if (stopped_) return;
    const std::shared_ptr<Entry> entry = std::move(queue_.front());
    queue_.pop_front();
    LoadEntry(*entry, lock);
  }
}

void BlockCache::Stop() {
  std::lock_guard lock(mutex_);
  stopped_ = true;
  queued_.notify_all();
}

void BlockCache::LoadEntry(Entry& entry, std::unique_lock<std::mutex>& lock) {
  if (entry.state != Entry::kQueued) return;
  entry.state = Entry::kLoading;
  lock.unlock();
  try {
    entry.block = loader_(entry.index);
  } catch (...) {
    entry.error = std::current_exception();
  }
  lock.lock();
  entry.state = Entry::kLoaded;
  loaded_.notify_all();
}

}  // namespace tfdata_ext
