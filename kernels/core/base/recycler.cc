#include "kernels/core/base/recycler.h"

#include <algorithm>
#include <new>
#include <utility>

namespace tfdata_ext {
namespace {

struct Size {
  size_t number, capacity;
};

// There are eight sizes for each doubling.
constexpr Size SizeFor(size_t bytes) {
  const size_t last = (std::max<size_t>(bytes, 1) - 1) / Recycler::kAlignment;
  const int shift = 60 - __builtin_clzll(last | 8);
  return {8 * shift + (last >> shift),
          (((last >> shift) + 1) << shift) * Recycler::kAlignment};
}

// Spins first, since the lock is held for less time than sleeping takes.
std::unique_lock<std::mutex> Locked(std::mutex& mutex) {
  constexpr int kTries = 200;
  for (int i = 0; i < kTries; ++i) {
    if (std::unique_lock lock(mutex, std::try_to_lock); lock) return lock;
  }
  return std::unique_lock(mutex);
}

}  // namespace

size_t Recycler::CapacityFor(size_t bytes) { return SizeFor(bytes).capacity; }

bool Recycler::IsFor(size_t bytes) const {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;
#else
  return options_.min_bytes <= bytes && bytes <= options_.max_bytes;
#endif
}

void Recycler::Link::Remove() {
  older->newer = newer;
  newer->older = older;
}

void Recycler::Link::AddAsNewest(Link& head) {
  older = head.older;
  newer = &head;
  older->newer = head.older = this;
}

void* Recycler::Take(size_t bytes) {
  const auto [number, capacity] = SizeFor(bytes);
  auto lock = Locked(mutex_);
  used_bytes_ += capacity;
  most_used_bytes_ = std::max(most_used_bytes_, used_bytes_);
  // The newest is the likeliest to be in the cache.
  if (Link& head = by_size_.at(number); head.older != &head) {
    Kept* const block = reinterpret_cast<Kept*>(
        reinterpret_cast<char*>(head.older) - offsetof(Kept, of_size));
    Remove(block);
    return block;
  }
  KeepAtMost(most_used_bytes_ - used_bytes_ + options_.slack_bytes,
             std::move(lock));
  if (void* const data = options_.allocate(capacity)) return data;
  Clear();
  if (void* const data = options_.allocate(capacity)) return data;
  std::lock_guard again(mutex_);
  most_used_bytes_ = used_bytes_ -= capacity;
  return nullptr;
}

void Recycler::Give(void* data, size_t bytes) {
  static_assert(sizeof(Kept) <= kAlignment);
  static_assert(SizeFor(kMaxBytes).number < kSizeCount);
  const auto [number, capacity] = SizeFor(bytes);
  Kept* const block = new (data) Kept{{}, {}, capacity};
  auto lock = Locked(mutex_);
  block->of_all.AddAsNewest(all_);
  block->of_size.AddAsNewest(by_size_[number]);
  used_bytes_ -= capacity;
  kept_bytes_ += capacity;
  KeepAtMost(options_.max_kept_bytes, std::move(lock));
}

void Recycler::Clear() {
  std::unique_lock lock(mutex_);
  most_used_bytes_ = used_bytes_;
  KeepAtMost(0, std::move(lock));
}

size_t Recycler::kept_bytes() const {
  std::lock_guard lock(mutex_);
  return kept_bytes_;
}

void Recycler::Remove(Kept* block) {
  block->of_all.Remove();
  block->of_size.Remove();
  kept_bytes_ -= block->capacity;
}

void Recycler::KeepAtMost(size_t bytes, std::unique_lock<std::mutex> lock) {
  Link dropped;
  while (kept_bytes_ > bytes) {
    Kept* const oldest = reinterpret_cast<Kept*>(all_.newer);
    Remove(oldest);
    oldest->of_all.AddAsNewest(dropped);
  }
  lock.unlock();
  while (dropped.newer != &dropped) {
    Kept* const block = reinterpret_cast<Kept*>(dropped.newer);
    block->of_all.Remove();
    options_.free(block, block->capacity);
  }
}

}  // namespace tfdata_ext
