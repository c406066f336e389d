#ifndef TFDATA_EXT_KERNELS_CORE_BASE_LIMITS_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_LIMITS_H_

#include <cstdint>
#include <limits>

namespace tfdata_ext {

// docs/errors.md states these limits.
inline constexpr int64_t kMaxTensorBytes = int64_t{8} << 30;
inline constexpr int64_t kMaxLineBytes = int64_t{256} << 20;
inline constexpr int64_t kMaxLineTokens = 20'000'000;
inline constexpr int kMaxNesting = 32;
// A graph is one protocol buffer, which holds less than 2 GiB.
inline constexpr int64_t kMaxExportBytes = 2'000'000'000;

// A larger block of a table is decoded in parts.
inline constexpr int64_t kMaxWholeBytes = 48 << 20;

inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();

// For counts, which are never negative.
inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? kInt64Max : sum;
}

inline int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? kInt64Max : product;
}

inline int64_t DivideRoundingUp(int64_t a, int64_t b) {
  return a / b + (a % b != 0);
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_LIMITS_H_
