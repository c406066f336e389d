#ifndef TFDATA_EXT_KERNELS_CORE_KEYS_ENCODED_ROWS_H_
#define TFDATA_EXT_KERNELS_CORE_KEYS_ENCODED_ROWS_H_

#include <cstdint>
#include <string_view>

#include "kernels/core/keys/large_array.h"
#include "kernels/core/keys/time_search.h"

namespace tfdata_ext {

// Writes `pattern` again and again, or nothing if it is empty.
void Tile(std::string_view pattern, char* out, int64_t bytes);

// One tensor's bytes for each place of a side table, and then for the two
// places that hold no row: that of no match, and that of padding.
class EncodedRows {
 public:
  // `padding` is tiled over the last two rows.
  EncodedRows(int64_t places, int64_t row_bytes, std::string_view padding);

  int64_t row_bytes() const { return row_bytes_; }

  // Stores adjacent rows, except those with a negative place.
  void Put(const int32_t* places, int64_t count, const char* rows);
  void Take(const int32_t* places, int64_t count, char* out) const;
  // Each range's rows, padded to `size`.
  void TakeRanges(const PlaceRange* ranges, int64_t count, int64_t size,
                  char* out) const;

 private:
  int64_t row_bytes_;
  LargeArray<char> bytes_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_KEYS_ENCODED_ROWS_H_
