#include "kernels/core/base/pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace tfdata_ext {
namespace {

constexpr uintptr_t kHugePage = 2 << 20;

uintptr_t RoundedUp(uintptr_t address) {
  return (address + kHugePage - 1) / kHugePage * kHugePage;
}

}  // namespace

std::shared_ptr<char> AllocatePages(size_t bytes) {
  if (bytes < kHugePage)
    return {new char[bytes], std::default_delete<char[]>()};
  // With room to start at a huge page. What is never touched takes no memory.
  const size_t mapped = bytes + kHugePage;
  void* const address = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  char* const data =
      reinterpret_cast<char*>(RoundedUp(reinterpret_cast<uintptr_t>(address)));
  AdviseHugePages(data, bytes);
  return {data, [=](char*) { munmap(address, mapped); }};
}

std::shared_ptr<char> SparePages::Take(size_t bytes) {
  std::unique_lock lock(mutex_);
  const auto fit = spare_.lower_bound(bytes);
  decltype(spare_)::node_type node;
  if (fit != spare_.end() && fit->first <= bytes + bytes / 16) {
    node = spare_.extract(fit);
  } else {
    for (size_t freed = 0; freed < bytes && !spare_.empty();
         spare_.erase(spare_.begin()))
      freed += spare_.begin()->first;
    node = spare_.extract(spare_.emplace(bytes, AllocatePages(bytes)));
  }
  lock.unlock();
  // The node is kept, so that giving it back allocates nothing.
  const auto held = std::make_shared<decltype(node)>(std::move(node));
  return {held->mapped().get(), [this, held](char*) {
            std::lock_guard lock(mutex_);
            spare_.insert(std::move(*held));
          }};
}

void AdviseHugePages(void* data, size_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t start = RoundedUp(address),
                  stop = (address + bytes) / kHugePage * kHugePage;
  if (start < stop)
    madvise(reinterpret_cast<void*>(start), stop - start, MADV_HUGEPAGE);
}

}  // namespace tfdata_ext
