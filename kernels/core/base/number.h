#ifndef TFDATA_EXT_KERNELS_CORE_BASE_NUMBER_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_NUMBER_H_

// The element types of tensors, and casts between them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>
#include <type_traits>

namespace tfdata_ext {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kString,
};

// Element `index` of an array that may not be aligned.
template <typename T>
T Load(const void* data, int64_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof(T),
              sizeof(T));
  return value;
}

// A 16-bit IEEE float with this many bits of fraction.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr uint16_t kInfinity = (2 * kBias + 1) << kFractionBits;

  ShortFloat() = default;

  // Rounds to the nearest, and a tie to even.
  explicit ShortFloat(double value) {
    const uint64_t wide = Load<uint64_t>(&value);
    const int exponent = static_cast<int>(wide >> 52 & 0x7ff) - 1023 + kBias;
    const int shift = 52 - kFractionBits + std::max(1 - exponent, 0);
    uint64_t magnitude = 0;
    if (std::isnan(value)) {
      magnitude = kInfinity | 1 << (kFractionBits - 1);
    } else if (shift <= 53) {
      const uint64_t one = uint64_t{1} << 52;
      uint64_t digits = one | (wide & (one - 1));
      digits += (uint64_t{1} << (shift - 1)) - 1 + (digits >> shift & 1);
      const uint64_t field = std::max(exponent - 1, 0);
      magnitude = std::min<uint64_t>(
          (field << kFractionBits) + (digits >> shift), kInfinity);
    }
    bits = (wide >> 48 & 0x8000) | magnitude;
  }

  explicit operator float() const {
    const uint32_t field = (bits & kInfinity) >> kFractionBits;
    const uint32_t fraction = bits & ((1 << kFractionBits) - 1);
    const uint32_t exponent =
        field == 2 * kBias + 1 ? 255 : field + 127 - kBias;
    const uint32_t wide = exponent << 23 | fraction << (23 - kFractionBits);
    // Not by way of a denormal float: TensorFlow's threads read those as zero.
    const float magnitude =
        field ? Load<float>(&wide)
              : std::ldexp(1.0f, 1 - kBias - kFractionBits) * fraction;
    return bits & 0x8000 ? -magnitude : magnitude;
  }

  uint16_t bits;
};
using Float16 = ShortFloat<10>;
using Bfloat16 = ShortFloat<7>;

template <typename T>
inline constexpr bool kIsShortFloat =
    std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;
template <typename T>
inline constexpr bool kIsFloat =
    std::is_floating_point_v<T> || kIsShortFloat<T>;

// Calls `visit` with a value of the C++ type for `dtype`.
template <typename Visit>
decltype(auto) WithType(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::kBool:
      return visit(bool{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kUint8:
      return visit(uint8_t{});
    case DType::kUint16:
      return visit(uint16_t{});
    case DType::kUint32:
      return visit(uint32_t{});
    case DType::kUint64:
      return visit(uint64_t{});
    case DType::kFloat16:
      return visit(Float16{});
    case DType::kBfloat16:
      return visit(Bfloat16{});
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kString:
      break;
  }
  return visit(std::string_view{});
}

inline int SizeOf(DType dtype) {
  static constexpr uint8_t kSizes[] = {
      1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, sizeof(std::string_view)};
  return kSizes[static_cast<int>(dtype)];
}

inline const char* NameOf(DType dtype) {
  constexpr const char* kNames[] = {"bool",    "int8",    "int16",    "int32",
                                    "int64",   "uint8",   "uint16",   "uint32",
                                    "uint64",  "float16", "bfloat16", "float32",
                                    "float64", "string"};
  return kNames[static_cast<int>(dtype)];
}

// Whether a cast may be made: to a float it rounds, to an integer it is exact.
template <typename Out, typename In>
bool Fits(In value) {
  using Limits = std::numeric_limits<Out>;
  if constexpr (kIsFloat<Out>) {
    return true;
  } else if constexpr (std::is_floating_point_v<In>) {
    // The largest integer may round up as a float; the power of two after it
    // cannot.
    constexpr In kEnd = In{2} * static_cast<In>(Limits::max() / 2 + 1);
    return value >= static_cast<In>(Limits::min()) && value < kEnd &&
           static_cast<In>(static_cast<Out>(value)) == value;
  } else {
    return __int128{value} >= __int128{Limits::min()} &&
           __int128{value} <= __int128{Limits::max()};
  }
}

template <typename Out, typename In>
Out Cast(In value) {
  if constexpr (kIsShortFloat<Out>) {
    return Out(static_cast<double>(value));
  } else {
    return static_cast<Out>(value);
  }
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_NUMBER_H_
