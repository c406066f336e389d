#include "kernels/core/parquet/hybrid_reader.h"

#include <cstring>
#include <utility>

#include "kernels/core/base/error.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tfdata_ext {
namespace {

constexpr int kMaxWidth = 32;
// No load is longer, and each starts at a byte that it needs.
constexpr int64_t kOverread = 16;

void Expect(bool condition) {
  if (!condition) throw Error(Error::kDataLoss, "a page has too few values");
}

template <int kWidth>
void Unpack(const char* bytes, int64_t groups, uint32_t* out) {
  for (; groups > 0; --groups, bytes += kWidth, out += 8) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      uint64_t word;
      std::memcpy(&word, bytes + i * kWidth / 8, sizeof(word));
      out[i] = word >> i * kWidth % 8 & ((uint64_t{1} << kWidth) - 1);
    }
  }
}

template <int... kWidths>
constexpr auto Unpackers(std::integer_sequence<int, kWidths...>) {
  return std::array{&Unpack<kWidths>...};
}

constexpr auto kUnpack =
    Unpackers(std::make_integer_sequence<int, kMaxWidth + 1>());

#ifdef __x86_64__
// With the seven bits that may precede it, such a number fits four bytes.
constexpr int kMaxVectorWidth = 25;

// Each half of a register takes four numbers, from a load of its own.
[[gnu::target("avx2")]] void UnpackByVectors(int width, const char* bytes,
                                             int64_t groups, uint32_t* out) {
  const int second = width / 2;
  const __v8si bits = __v8si{0, 1, 2, 3, 4, 5, 6, 7} * width -
                      __v8si{0, 0, 0, 0, 8, 8, 8, 8} * second;
  const __m256i places = __m256i((bits >> 3) * 0x01010101 + 0x03020100);
  const __v8su shifts = __v8su(bits & 7);
  const uint32_t mask = (1u << width) - 1;
  for (; groups > 0; --groups, bytes += width, out += 8) {
    const __m256i halves =
        _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(bytes + second),
                            reinterpret_cast<const __m128i*>(bytes));
    const __v8su numbers =
        __v8su(_mm256_shuffle_epi8(halves, places)) >> shifts & mask;
    std::memcpy(out, &numbers, sizeof(numbers));
  }
}
#endif

void UnpackMany(int width, const char* bytes, int64_t groups, uint32_t* out) {
#ifdef __x86_64__
  if (width <= kMaxVectorWidth && __builtin_cpu_supports("avx2"))
    return UnpackByVectors(width, bytes, groups, out);
#endif
  kUnpack[width](bytes, groups, out);
}

}  // namespace

HybridReader::HybridReader(std::string_view bytes, int width)
    : rest_(bytes), width_(width) {
  if (width > kMaxWidth)
    throw Error(Error::kDataLoss, "a page claims numbers of ", width, " bits");
}

void HybridReader::ReadHeader() {
  uint64_t header = 0;
  for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
    Expect(!rest_.empty() && shift <= 28);
    byte = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    header |= uint64_t{byte & 0x7fu} << shift;
  }
  Expect(header >> 1 > 0);
  if (header & 1) {
    groups_ = header >> 1;
    return;
  }
  const size_t size = (width_ + 7) / 8;
  Expect(size <= rest_.size());
  value_ = 0;
  std::copy_n(rest_.data(), size, reinterpret_cast<char*>(&value_));
  rest_.remove_prefix(size);
  repeats_ = header >> 1;
}

void HybridReader::Refill() {
  if (groups_ == 0) ReadHeader();
  if (repeats_ > 0) return;
  // Some writers leave out the unused end of the last group.
  const int size = std::min<size_t>(width_, rest_.size());
  const int count = size == width_ ? kGroup : size * 8 / width_;
  Expect(count > 0);
  char padded[kMaxWidth + kOverread] = {};
  std::copy_n(rest_.data(), size, padded);
  kUnpack[width_](padded, 1, group_.data());
  if (count < kGroup)
    std::copy_backward(group_.data(), group_.data() + count, group_.end());
  next_ = kGroup - count;
  rest_.remove_prefix(size);
  --groups_;
}

void HybridReader::Read(uint32_t* out, int64_t count) {
  while (count > 0) {
    if (repeats_ == 0 && next_ == kGroup && groups_ == 0) ReadHeader();
    int64_t taken = 0;
    if (repeats_ > 0) {
      taken = std::min(repeats_, count);
      if (out) std::fill_n(out, taken, value_);
      repeats_ -= taken;
    } else if (next_ < kGroup) {
      taken = std::min<int64_t>(kGroup - next_, count);
      if (out) std::copy_n(&group_[next_], taken, out);
      next_ += taken;
    } else if (const int64_t groups = std::min(
                   {groups_, count / kGroup,
                    (int64_t(rest_.size()) - kOverread) / std::max(width_, 1)});
               groups > 0) {
      taken = groups * kGroup;
      if (out) UnpackMany(width_, rest_.data(), groups, out);
      rest_.remove_prefix(groups * width_);
      groups_ -= groups;
    } else {
      Refill();
    }
    count -= taken;
    if (out) out += taken;
  }
}

}  // namespace tfdata_ext
