#ifndef TFDATA_EXT_KERNELS_CORE_BASE_BYTE_SOURCE_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_BYTE_SOURCE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace tfdata_ext {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Writes 1 to `capacity` bytes and returns their number, or 0 at the end.
  // Throws at a fault, but only once every byte before it has been returned.
  virtual size_t Read(char* out, size_t capacity) = 0;

  // Passes over `count` bytes. False if there are fewer.
  virtual bool Skip(int64_t count) {
    char ignored[1 << 14];
    while (count > 0) {
      const size_t size =
          Read(ignored, std::min<int64_t>(count, sizeof(ignored)));
      if (size == 0) return false;
      count -= size;
    }
    return true;
  }
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_BYTE_SOURCE_H_
