#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_TEXTS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_TEXTS_H_

// The values of a node as text, by which they are looked up, hashed and
// counted.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "kernels/core/table/column.h"

namespace tfdata_ext {

// `index` includes the node's offset, and its value is not null.
inline std::string_view StringAt(const Node& node, int64_t index) {
  const auto view = [](const uint8_t* bytes, int64_t size) {
    return std::string_view(reinterpret_cast<const char*>(bytes), size);
  };
  if (node.kind == Node::kBytes) {
    const int64_t begin = LoadIndex(node.data, node.type, index);
    const uint64_t size =
        LoadIndex(node.data, node.type, index + 1) - uint64_t(begin);
    CheckRange(begin, size, node.limit);
    return view(node.extra + begin, size);
  }
  if (node.kind == Node::kFixedBytes)
    return view(node.data + index * node.scale, node.width);
  // A view is a size, then up to 12 bytes, or a prefix, a buffer and an offset.
  const uint8_t* fields = node.data + 16 * index;
  const uint32_t size = Load<uint32_t>(fields);
  if (size <= 12) return view(fields + 4, size);
  const uint32_t number = Load<uint32_t>(fields, 2),
                 begin = Load<uint32_t>(fields, 3);
  CheckRange(number, 1, node.limit);
  const std::string_view buffer =
      reinterpret_cast<const std::string_view*>(node.extra)[number];
  CheckRange(begin, size, buffer.size());
  return {buffer.data() + begin, size};
}

inline bool IsPresent(const Node& node, int64_t index) {
  return !node.validity || Bit(node.validity, index);
}

// Room for the text of a number.
using Digits = std::array<char, 32>;

// A whole number has its decimal form, whatever type it is stored in, and a
// boolean is 0 or 1. NaN has none. Hashed ids and subsets depend on this text,
// so it stays the same in later releases.
std::optional<std::string_view> NumberText(const Node& node, int64_t index,
                                           Digits* digits);

// The text of item `index`, which lacks the node's offset. Nothing for a null.
inline std::optional<std::string_view> TextAt(const Node& node, int64_t index,
                                              Digits* digits) {
  index += node.offset;
  if (!IsPresent(node, index)) return std::nullopt;
  if (node.kind >= Node::kBytes) return StringAt(node, index);
  return NumberText(node, index, digits);
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_TEXTS_H_
