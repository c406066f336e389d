#ifndef TFDATA_EXT_KERNELS_CORE_BASE_REALS_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_REALS_H_

// Arithmetic that all kinds of scaling share.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace tfdata_ext {

// sign(x) * log1p(abs(x)). The last term mends the rounding of the sum, and
// std::log is several times as fast as std::log1p.
inline double SignedLog(double value) {
  const double size = std::abs(value), sum = 1 + size;
  if (!std::isfinite(size)) return value;
  return std::copysign(std::log(sum) - (sum - 1 - size) / sum, value);
}

// The worth of the last binary digit that is set. Infinity if there is none.
inline double LastDigit(double value) {
  const double size = std::abs(value);
  if (!std::isfinite(size) || size == 0)
    return std::numeric_limits<double>::infinity();
  uint64_t bits;
  std::memcpy(&bits, &size, sizeof(bits));
  if (bits << 12 == 0) return size;  // A power of two.
  bits &= bits - 1;
  double rest;
  std::memcpy(&rest, &bits, sizeof(rest));
  return size - rest;
}

// Dividing by what parts 0.1 + 0.2 from 0.3 would give numbers near 1e15.
// `finest(enough)` is the values' least LastDigit, or any that is below
// `enough`.
template <typename Finest>
inline bool DifferByRounding(double center, double deviation, Finest finest) {
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  const double size = std::abs(center);
  // Rounding adds up over several operations. But 1e12 and 1e12 + 1 are exact.
  if (deviation <= std::max(kEpsilon * size, 1e-9 * std::min(size, 1e3)))
    return true;
  // A difference of two large readings, or a float32, has few digits, and is
  // off by a few of its last. That digit is far finer than eighths or counts.
  constexpr double kDigitsOff = 4;
  const double coarsest = 0x1p-10 * std::clamp(size, 0x1p-14, 1.0);
  if (deviation > kDigitsOff * coarsest) return false;
  const double digit = finest(deviation / kDigitsOff);
  return digit <= coarsest && deviation <= kDigitsOff * digit;
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_REALS_H_
