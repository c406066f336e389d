#include "kernels/core/table/keys.h"

#include <charconv>
#include <cmath>

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"
#include "kernels/core/table/decimal.h"

namespace tfdata_ext {
namespace {

constexpr size_t kUuidBytes = 16, kUuidLetters = 36;

bool FollowsDash(size_t byte) {
  return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

// Any other text stays as it is.
std::string_view UuidAsBytes(std::string_view text, KeyRoom* room) {
  if (text.size() != kUuidLetters) return text;
  const char* next = text.data();
  for (size_t i = 0; i < kUuidBytes; ++i, next += 2) {
    if (FollowsDash(i) && *next++ != '-') return text;
    uint8_t byte = 0;
    if (std::from_chars(next, next + 2, byte, 16).ptr != next + 2) return text;
    room->text[i] = byte;
  }
  return {room->text.data(), kUuidBytes};
}

std::string_view UuidAsText(std::string_view bytes, KeyRoom* room) {
  if (bytes.size() != kUuidBytes) return bytes;
  char* next = room->text.data();
  for (size_t i = 0; i < kUuidBytes; ++i) {
    if (FollowsDash(i)) *next++ = '-';
    *next++ = "0123456789abcdef"[uint8_t(bytes[i]) >> 4];
    *next++ = "0123456789abcdef"[bytes[i] & 15];
  }
  return {room->text.data(), kUuidLetters};
}

std::string_view IntegerText(__int128 value, KeyRoom* room) {
  char *const first = room->text.data(), *const end = first + room->text.size();
  if (Fits<int64_t>(value))
    return {first,
            size_t(std::to_chars(first, end, int64_t(value)).ptr - first)};
  // Standard C++ formats no wider integer.
  char* next = end;
  for (__int128 rest = value; rest != 0; rest /= 10)
    *--next = '0' + std::abs(int(rest % 10));
  if (value < 0) *--next = '-';
  return {next, size_t(end - next)};
}

std::optional<std::string_view> RealText(const Leaf& leaf, double value,
                                         DType type, KeyRoom* room) {
  if (std::isnan(value)) return std::nullopt;
  const double limit = type == DType::kFloat16   ? 0x1p11
                       : type == DType::kFloat32 ? 0x1p24
                                                 : 0x1p53;
  if (std::abs(value) >= limit) {
    throw Error(Error::kInvalidArgument, "Column \"", leaf.label,
                "\" has the value ", std::to_string(value), " as ",
                NameOf(type), ", which rounds large integers")
        .Advise("Store it as strings, or as integers such as pandas' Int64.");
  }
  if (value == int64_t(value)) return IntegerText(int64_t(value), room);
  char* const first = room->text.data();
  const auto write = [&](int digits) {
    return std::to_chars(first, first + room->text.size(), value,
                         std::chars_format::general, digits)
        .ptr;
  };
  char* end = write(6);
  double read = 0;
  std::from_chars(first, end, read);
  // So 0.1 is one key as float32 and as float64.
  if (read != value && float(read) != value) end = write(17);
  return std::string_view(first, end - first);
}

__int128 Nanoseconds(const Node& node, int64_t index, int64_t tick) {
  if (node.kind == Node::kSequence) return __int128{node.first} * tick;
  // A file in another unit than the table's has a scale.
  const int64_t stored = LoadIndex(node.data, node.type, index);
  if (node.scale < -1) return __int128{-(stored / node.scale)} * tick;
  return __int128{stored} * SaturatingMultiply(node.scale, tick);
}

}  // namespace

std::optional<std::string_view> FormedKeyAt(const Leaf& leaf, const Node& node,
                                            int64_t index, KeyRoom* room) {
  const KeyForm& form = *leaf.key_form;
  index += node.offset;
  if (!IsPresent(node, index)) return std::nullopt;
  if (node.kind >= Node::kBytes) {
    const std::string_view text = StringAt(node, index);
    if (form.uuids == KeyForm::kAsBytes) return UuidAsBytes(text, room);
    return form.uuids == KeyForm::kAsText ? UuidAsText(text, room) : text;
  }
  if (node.kind == Node::kDecimals) {
    const Decimal decimal = {node.data + index * node.first, int(node.width),
                             int(node.scale)};
    if (const auto whole = decimal.ToInteger())
      return IntegerText(*whole, room);
    return RealText(leaf, decimal.ToDouble(), DType::kFloat64, room);
  }
  if (node.kind == Node::kBits) return NumberText(node, index, &room->digits);
  if (form.tick_nanoseconds)
    return IntegerText(Nanoseconds(node, index, form.tick_nanoseconds), room);
  switch (node.type) {
    case DType::kFloat16:
      return RealText(leaf, static_cast<float>(Load<Float16>(node.data, index)),
                      node.type, room);
    case DType::kFloat32:
      return RealText(leaf, Load<float>(node.data, index), node.type, room);
    case DType::kFloat64:
      return RealText(leaf,
                      node.kind == Node::kSequence
                          ? Load<double>(&node.first)
                          : Load<double>(node.data, index),
                      node.type, room);
    default:
      return NumberText(node, index, &room->digits);
  }
}

}  // namespace tfdata_ext
