#include "kernels/core/base/random.h"

#include <algorithm>

namespace tfdata_ext {

Permutation::Permutation(int64_t size, uint64_t key) : size_(size) {
  while (column_bits_ < 31 && size_ >> (2 * column_bits_ + 1)) ++column_bits_;
  column_mask_ = (uint64_t{1} << column_bits_) - 1;
  // With fewer than three rows, a tiny range would favour some orders.
  rows_ = std::max<uint64_t>((size_ + column_mask_) >> column_bits_, 3);
  // A small grid mixes less in each round.
  rounds_ = size_ < 4096 ? kMaxRounds : 4;
  for (int round = 0; round < kMaxRounds; ++round) {
    keys_[round] = DeriveKey(key, round);
  }
}

}  // namespace tfdata_ext
