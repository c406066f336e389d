#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_SPAN_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_SPAN_H_

#include <cstdint>
#include <vector>

namespace tfdata_ext {

struct Span {
  int64_t size() const { return end - begin; }
  bool operator==(const Span& other) const {
    return begin == other.begin && end == other.end;
  }

  int64_t begin;
  int64_t end;
};

// The last i with bounds[i] <= value. There are no branches to mispredict,
// which matters for shuffled values.
inline int64_t FindInterval(const int64_t* bounds, int64_t count,
                            int64_t value) {
  const int64_t* low = bounds;
  while (count > 1) {
    const int64_t half = count / 2;
    low += low[half] <= value ? half : 0;
    count -= half;
  }
  return low - bounds;
}

inline int64_t FindInterval(const std::vector<int64_t>& bounds, int64_t value) {
  return FindInterval(bounds.data(), bounds.size(), value);
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_SPAN_H_
