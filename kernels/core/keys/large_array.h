#ifndef TFDATA_EXT_KERNELS_CORE_KEYS_LARGE_ARRAY_H_
#define TFDATA_EXT_KERNELS_CORE_KEYS_LARGE_ARRAY_H_

#include <cstdint>
#include <memory>

#include "kernels/core/base/pages.h"

namespace tfdata_ext {

// A number for each row of a table, with no initial value. Unlike a vector's,
// its memory is on huge pages, and goes back to the system when it is freed.
template <typename T>
class LargeArray {
 public:
  LargeArray() = default;
  explicit LargeArray(int64_t size)
      : pages_(AllocatePages(size * sizeof(T))), size_(size) {}

  int64_t size() const { return size_; }
  T* data() const { return reinterpret_cast<T*>(pages_.get()); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  std::shared_ptr<char> pages_;
  int64_t size_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_KEYS_LARGE_ARRAY_H_
