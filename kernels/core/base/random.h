#ifndef TFDATA_EXT_KERNELS_CORE_BASE_RANDOM_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_RANDOM_H_

// Stored checkpoints depend on every number that this file produces.

#include <array>
#include <cstdint>

namespace tfdata_ext {

// A bijection in which every input bit changes about half of the output bits.
// The multipliers are those of SplitMix64.
inline uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// The `index`-th of the independent keys that `key` stands for.
inline uint64_t DeriveKey(uint64_t key, uint64_t index) {
  return Scramble(Scramble(key) + (index + 1) * 0x9e3779b97f4a7c15);
}

// Maps 64 random bits to [0, bound).
inline uint64_t Below(uint64_t bits, uint64_t bound) {
  return static_cast<unsigned __int128>(bits) * bound >> 64;
}

// A keyed permutation of [0, size) in constant memory: a Feistel network over
// a near-square grid that just covers the range.
class Permutation {
 public:
  Permutation(int64_t size, uint64_t key);

  int64_t operator()(int64_t index) const {
    uint64_t value = index;
    // Cells past the end are stepped over, which keeps the map a bijection.
    do {
      uint64_t row = value >> column_bits_;
      uint64_t column = value & column_mask_;
      for (int round = 0; round < rounds_; round += 2) {
        row += Below(Hash(column, keys_[round]), rows_);
        row -= row >= rows_ ? rows_ : 0;
        column = (column + (Hash(row, keys_[round + 1]) >> 32)) & column_mask_;
      }
      value = row << column_bits_ | column;
    } while (value >= size_);
    return value;
  }

 private:
  static constexpr int kMaxRounds = 12;

  static uint64_t Hash(uint64_t x, uint64_t key) {
    x = (x ^ key) * 0xbf58476d1ce4e5b9;
    return (x ^ (x >> 32)) * 0x94d049bb133111eb;
  }

  uint64_t size_;
  int column_bits_ = 1;
  uint64_t column_mask_;
  uint64_t rows_;
  int rounds_;
  std::array<uint64_t, kMaxRounds> keys_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_RANDOM_H_
