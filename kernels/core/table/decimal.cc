#include "kernels/core/table/decimal.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "kernels/core/base/number.h"

namespace tfdata_ext {
namespace {

using Limbs = std::array<uint32_t, 8>;

bool IsNegative(const Decimal& decimal) {
  return decimal.bytes[decimal.width - 1] & 0x80;
}

Limbs Magnitude(const Decimal& decimal) {
  Limbs limbs = {};
  const bool negative = IsNegative(decimal);
  uint64_t carry = negative;
  for (int i = 0; i < decimal.width / 4; ++i) {
    const uint32_t limb = Load<uint32_t>(decimal.bytes, i);
    carry += negative ? ~limb : limb;
    limbs[i] = carry;
    carry >>= 32;
  }
  return limbs;
}

bool IsZeroFrom(const Limbs& limbs, int first) {
  return std::all_of(limbs.begin() + first, limbs.end(),
                     [](uint32_t limb) { return limb == 0; });
}

// Without leading zeros, so zero has no digits.
std::string Digits(Limbs limbs) {
  constexpr uint32_t kBillion = 1'000'000'000;
  std::string digits;
  while (!IsZeroFrom(limbs, 0)) {
    uint64_t rest = 0;
    for (int i = limbs.size() - 1; i >= 0; --i) {
      rest = rest << 32 | limbs[i];
      limbs[i] = rest / kBillion;
      rest %= kBillion;
    }
    for (int i = 0; i < 9; ++i, rest /= 10) digits += '0' + rest % 10;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  std::reverse(digits.begin(), digits.end());
  return digits;
}

}  // namespace

double Decimal::ToDouble() const {
  const Limbs limbs = Magnitude(*this);
  const uint64_t low = Load<uint64_t>(limbs.data());
  // One division of two exact doubles is correctly rounded.
  if (IsZeroFrom(limbs, 2) && low >> 53 == 0 && 0 <= scale && scale <= 22) {
    double power = 1;
    for (int i = 0; i < scale; ++i) power *= 10;
    return (IsNegative(*this) ? -1.0 : 1.0) * low / power;
  }
  return std::strtod(ToString().c_str(), nullptr);
}

std::optional<__int128> Decimal::ToInteger() const {
  const std::string digits = Digits(Magnitude(*this));
  if (digits.empty()) return 0;
  const int64_t size = digits.size();
  const int64_t whole = size - scale;
  if (whole < 1 || whole > 20 ||
      digits.find_first_not_of('0', whole) != std::string::npos) {
    return std::nullopt;
  }
  __int128 value = 0;
  for (int i = 0; i < whole; ++i)
    value = value * 10 + (i < size ? digits[i] - '0' : 0);
  return IsNegative(*this) ? -value : value;
}

std::string Decimal::ToString() const {
  const std::string digits = Digits(Magnitude(*this));
  return (IsNegative(*this) ? "-" : "") + (digits.empty() ? "0" : digits) +
         "e" + std::to_string(-int64_t{scale});
}

}  // namespace tfdata_ext
