#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_DECIMAL_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_DECIMAL_H_

#include <cstdint>
#include <optional>
#include <string>

namespace tfdata_ext {

// A little-endian two's complement integer of 4 to 32 bytes, over 10^scale.
struct Decimal {
  const uint8_t* bytes;
  int width;
  int scale;

  // Correctly rounded.
  double ToDouble() const;
  // Nothing for a fraction, or for more than 20 digits.
  std::optional<__int128> ToInteger() const;
  // Such as "-125e-2".
  std::string ToString() const;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_DECIMAL_H_
