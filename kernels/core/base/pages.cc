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

void AdviseHugePages(void* data, size_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t start = RoundedUp(address),
                  stop = (address + bytes) / kHugePage * kHugePage;
  if (start < stop)
    madvise(reinterpret_cast<void*>(start), stop - start, MADV_HUGEPAGE);
}

}  // namespace tfdata_ext
