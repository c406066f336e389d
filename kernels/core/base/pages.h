#ifndef TFDATA_EXT_KERNELS_CORE_BASE_PAGES_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_PAGES_H_

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace tfdata_ext {

// Memory that goes back to the system when it is freed, unless it is small.
// malloc would keep it. Throws std::bad_alloc.
std::shared_ptr<char> AllocatePages(size_t bytes);

// Hands out again what has been freed, since fresh pages cost as much as all of
// a shuffle. With what is in use, it never holds more than was once in use.
class SparePages {
 public:
  // From any thread. The result must be freed before this is.
  std::shared_ptr<char> Take(size_t bytes);

 private:
  std::mutex mutex_;
  std::multimap<size_t, std::shared_ptr<char>> spare_;
};

// Faulting a large buffer in by small pages costs more than filling it. A
// system that refuses the advice is only slower.
void AdviseHugePages(void* data, size_t bytes);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_PAGES_H_
