#ifndef TFDATA_EXT_KERNELS_CORE_BASE_WITH_SIZE_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_WITH_SIZE_H_

#include <cstddef>
#include <type_traits>

namespace tfdata_ext {

// Calls `visit` with `bytes`, as a constant if it is the size of one number.
template <typename Visit>
void WithSize(size_t bytes, Visit visit) {
  switch (bytes) {
    case 1:
      return visit(std::integral_constant<size_t, 1>());
    case 2:
      return visit(std::integral_constant<size_t, 2>());
    case 4:
      return visit(std::integral_constant<size_t, 4>());
    case 8:
      return visit(std::integral_constant<size_t, 8>());
  }
  visit(bytes);
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_WITH_SIZE_H_
