#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_KEYS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_KEYS_H_

// The text by which a Category knows a value. Ids depend on it, and the Encoder
// writes the same in `_columns/key_texts.py`.

#include <array>
#include <optional>
#include <string_view>

#include "kernels/core/table/plan.h"
#include "kernels/core/table/texts.h"

namespace tfdata_ext {

struct KeyRoom {
  Digits digits;
  std::array<char, 40> text;
};

// For a leaf with a KeyForm. A time is its nanoseconds, and a fraction has 6
// digits if those give it back, or else 17. Throws for a float so large that it
// may be the rounding of another integer.
std::optional<std::string_view> FormedKeyAt(const Leaf& leaf, const Node& node,
                                            int64_t index, KeyRoom* room);

// `index` lacks the node's offset. Nothing for a null.
inline std::optional<std::string_view> KeyAt(const Leaf& leaf, const Node& node,
                                             int64_t index, KeyRoom* room) {
  return leaf.key_form ? FormedKeyAt(leaf, node, index, room)
                       : TextAt(node, index, &room->digits);
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_KEYS_H_
