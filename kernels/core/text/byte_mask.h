#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_BYTE_MASK_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_BYTE_MASK_H_

// Tests 64 bytes at a time, with instructions that every x86-64 has.

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tfdata_ext {

// "Padded" text is followed by this many readable bytes of any value, so that
// a scan needs no slower loop for its tail.
inline constexpr size_t kTextPadding = 64;

using ByteVector = unsigned char __attribute__((vector_size(16)));

// The bits of a mask that stand for the first `size` bytes.
inline uint64_t FirstBits(size_t size) {
  return size >= 64 ? ~uint64_t{0} : (uint64_t{1} << size) - 1;
}

inline int LowestBit(uint64_t mask) { return __builtin_ctzll(mask); }

// Bit i is set if byte i of the 64 at `text` passes `test`.
template <typename Test>
uint64_t MaskWhere(const char* text, Test test) {
  uint64_t mask = 0;
  for (int start = 0; start < 64; start += 16) {
    ByteVector bytes;
    std::memcpy(&bytes, text + start, sizeof(bytes));
    const auto passed = test(bytes);
#ifdef __SSE2__
    const uint64_t bits = _mm_movemask_epi8(reinterpret_cast<__m128i>(passed));
#else
    uint64_t bits = 0;
    for (int i = 0; i < 16; ++i) bits |= (passed[i] & 1) << i;
#endif
    mask |= bits << start;
  }
  return mask;
}

inline uint64_t NonAsciiMask(const char* text) {
  return MaskWhere(text, [](ByteVector bytes) { return bytes >= 0x80; });
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_BYTE_MASK_H_
