#ifndef TFDATA_EXT_KERNELS_CORE_KEYS_KEY_NUMBERS_H_
#define TFDATA_EXT_KERNELS_CORE_KEYS_KEY_NUMBERS_H_

// Numbers the distinct keys of rows. Keys are compared whole, never by a hash.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/base/string_index.h"

namespace tfdata_ext {

// One column of some rows' keys. Numbers are equal by value, so 7 is 7.0, and
// times are in any unit.
struct KeyColumn {
  enum Kind { kSigned, kUnsigned, kReal, kText };

  Kind kind;
  // Of int64_t, uint64_t, double or std::string_view.
  const void* values;
  const bool* is_null;
  // For times, which are kSigned: the nanoseconds in their unit.
  int64_t tick = 0;
};

// A value as a message shows it.
std::string ShownValue(const KeyColumn& column, int64_t row);

class KeyNumbers {
 public:
  // The number of a key that has a null, or that was never added.
  static constexpr int32_t kNone = -1;

  // A new key gets the next number.
  void Add(const std::vector<KeyColumn>& key, int64_t rows, int32_t* numbers);
  void Find(const std::vector<KeyColumn>& key, int64_t rows,
            int32_t* numbers) const;

  int64_t size() const { return tokens_.size(); }

 private:
  StringIndex tokens_{static_cast<uint32_t>(kNone)};
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_KEYS_KEY_NUMBERS_H_
