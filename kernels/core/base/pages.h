#ifndef TFDATA_EXT_KERNELS_CORE_BASE_PAGES_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_PAGES_H_

#include <cstddef>
#include <memory>

namespace tfdata_ext {

// Memory that goes back to the system when it is freed, unless it is small.
// malloc would keep it. Throws std::bad_alloc.
std::shared_ptr<char> AllocatePages(size_t bytes);

// Faulting a large buffer in by small pages costs more than filling it. A
// system that refuses the advice is only slower.
void AdviseHugePages(void* data, size_t bytes);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_PAGES_H_
