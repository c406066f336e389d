#ifndef TFDATA_EXT_KERNELS_CORE_PARQUET_HYBRID_READER_H_
#define TFDATA_EXT_KERNELS_CORE_PARQUET_HYBRID_READER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace tfdata_ext {

// Reads Parquet's mix of repeated and bit-packed numbers, which holds levels
// and a dictionary's indices. Throws kDataLoss where the bytes end too soon.
class HybridReader {
 public:
  struct Run {
    uint32_t value;
    int64_t count;
  };

  // Endless zeros, for levels that are not stored.
  HybridReader() : repeats_(INT64_MAX) {}
  // Each number takes `width` bits, up to 32.
  HybridReader(std::string_view bytes, int width);

  // The next number, and how often it is known to come in a row.
  Run Peek() {
    if (repeats_ == 0 && next_ == kGroup) Refill();
    if (repeats_ > 0) return {value_, repeats_};
    int end = next_ + 1;
    while (end < kGroup && group_[end] == group_[next_]) ++end;
    return {group_[next_], end - next_};
  }
  // At most as many as Peek has given.
  void Pass(int64_t count) {
    if (repeats_ > 0) {
      repeats_ -= count;
    } else {
      next_ += count;
    }
  }

  // With a null `out`, it passes over them.
  void Read(uint32_t* out, int64_t count);

 private:
  static constexpr int kGroup = 8;

  void Refill();
  void ReadHeader();

  std::string_view rest_;
  int width_ = 0;
  uint32_t value_ = 0;
  int64_t repeats_ = 0;
  // Of a bit-packed run: the groups still in `rest_`, and the one that is
  // begun.
  int64_t groups_ = 0;
  std::array<uint32_t, kGroup> group_;
  int next_ = kGroup;
};

// The bits that numbers up to this one take.
inline int WidthOf(uint32_t greatest) {
  return greatest ? 32 - __builtin_clz(greatest) : 0;
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_PARQUET_HYBRID_READER_H_
