#ifndef TFDATA_EXT_KERNELS_ARROW_IO_RECENTLY_USED_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_RECENTLY_USED_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace tfdata_ext {

// Keeps what was costly to fetch, up to a total weight. Any thread may use it.
template <typename T>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(int64_t capacity) : capacity_(capacity) {}

  // Null if it is not kept.
  std::shared_ptr<T> Find(const std::string& key) {
    std::lock_guard lock(mutex_);
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // The latest value stays, whatever it weighs.
  void Keep(const std::string& key, std::shared_ptr<T> value, int64_t weight) {
    std::lock_guard lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end())
      Drop(found->second);
    while (!entries_.empty() && weight_ + weight > capacity_)
      Drop(std::prev(entries_.end()));
    entries_.push_front({key, std::move(value), weight});
    by_key_[key] = entries_.begin();
    weight_ += weight;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<T> value;
    int64_t weight;
  };
  using Position = typename std::list<Entry>::iterator;

  void Drop(Position entry) {
    weight_ -= entry->weight;
    by_key_.erase(entry->key);
    entries_.erase(entry);
  }

  const int64_t capacity_;
  std::mutex mutex_;
  int64_t weight_ = 0;
  std::list<Entry> entries_;
  std::map<std::string, Position> by_key_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_RECENTLY_USED_H_
