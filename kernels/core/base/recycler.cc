#include "kernels/core/base/recycler.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <new>

#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

// At most an eighth more, so that padded batches of like widths share blocks.
size_t CapacityFor(size_t bytes) {
  size_t step = Recycler::kAlignment;
  while (step * 16 <= bytes) step *= 2;
  return DivideRoundingUp(bytes, step) * step;
}

}  // namespace

Recycler::~Recycler() {
  for (Header* block : kept_) std::free(block);
}

void* Recycler::Take(size_t bytes) {
  const size_t capacity = CapacityFor(bytes);
  {
    std::lock_guard lock(mutex_);
    // The newest is the likeliest to be in the cache.
    const auto found = std::find_if(
        kept_.rbegin(), kept_.rend(),
        [&](Header* block) { return block->capacity == capacity; });
    if (found != kept_.rend()) {
      Header* const block = *found;
      kept_.erase(std::next(found).base());
      kept_bytes_ -= capacity;
      return block + 1;
    }
  }
  void* const memory =
      std::aligned_alloc(kAlignment, sizeof(Header) + capacity);
  return memory ? new (memory) Header{capacity} + 1 : nullptr;
}

void Recycler::Give(void* data) {
  Header* const block = static_cast<Header*>(data) - 1;
  std::lock_guard lock(mutex_);
  kept_.push_back(block);
  kept_bytes_ += block->capacity;
  for (; kept_bytes_ > kMaxKeptBytes; kept_.erase(kept_.begin())) {
    kept_bytes_ -= kept_.front()->capacity;
    std::free(kept_.front());
  }
}

size_t Recycler::kept_bytes() const {
  std::lock_guard lock(mutex_);
  return kept_bytes_;
}

}  // namespace tfdata_ext
