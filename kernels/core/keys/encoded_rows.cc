#include "kernels/core/keys/encoded_rows.h"

#include <algorithm>
#include <cstring>

#include "kernels/core/base/limits.h"
#include "kernels/core/base/with_size.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kRowsAhead = 16;
constexpr int64_t kRangesAhead = 4;
constexpr int64_t kLineBytes = 64;
// The processor takes over on a longer range.
constexpr int64_t kMaxFetchedBytes = 8 * kLineBytes;

}  // namespace

void Tile(std::string_view pattern, char* out, int64_t bytes) {
  if (bytes == 0 || pattern.empty()) return;
  if (pattern.find_first_not_of(pattern[0]) == pattern.npos) {
    std::memset(out, pattern[0], bytes);
    return;
  }
  for (int64_t at = 0; at < bytes; at += pattern.size())
    pattern.copy(out + at, bytes - at);
}

EncodedRows::EncodedRows(int64_t places, int64_t row_bytes,
                         std::string_view padding)
    : row_bytes_(row_bytes), bytes_(SaturatingMultiply(places + 2, row_bytes)) {
  Tile(padding, bytes_.data() + places * row_bytes, 2 * row_bytes);
}

void EncodedRows::Put(const int32_t* places, int64_t count, const char* rows) {
  WithSize(row_bytes_, [&, stored = bytes_.data()](auto bytes) {
    for (int64_t i = 0; i < count; ++i) {
      if (i + kRowsAhead < count && places[i + kRowsAhead] >= 0)
        __builtin_prefetch(stored + places[i + kRowsAhead] * bytes, 1);
      if (places[i] >= 0)
        std::memcpy(stored + places[i] * bytes, rows + i * bytes, bytes);
    }
  });
}

void EncodedRows::Take(const int32_t* places, int64_t count, char* out) const {
  WithSize(row_bytes_, [=, stored = bytes_.data()](auto bytes) {
    for (int64_t i = 0; i < count; ++i) {
      if (i + kRowsAhead < count)
        __builtin_prefetch(stored + places[i + kRowsAhead] * bytes);
      std::memcpy(out + i * bytes, stored + places[i] * bytes, bytes);
    }
  });
}

void EncodedRows::TakeRanges(const PlaceRange* ranges, int64_t count,
                             int64_t size, char* out) const {
  const char* const stored = bytes_.data();
  const std::string_view padding(stored + bytes_.size() - row_bytes_,
                                 row_bytes_);
  Tile(padding, out, count * size * row_bytes_);
  for (int64_t i = 0; i < count; ++i, out += size * row_bytes_) {
    if (i + kRangesAhead < count) {
      const PlaceRange later = ranges[i + kRangesAhead];
      const int64_t bytes =
          std::min(later.size() * row_bytes_, kMaxFetchedBytes);
      for (int64_t at = 0; at < bytes; at += kLineBytes)
        __builtin_prefetch(stored + later.begin * row_bytes_ + at);
    }
    std::memcpy(out, stored + ranges[i].begin * row_bytes_,
                ranges[i].size() * row_bytes_);
  }
}

}  // namespace tfdata_ext
