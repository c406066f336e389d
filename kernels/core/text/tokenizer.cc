#include "kernels/core/text/tokenizer.h"

#include <algorithm>

#include "kernels/core/text/byte_mask.h"

namespace tfdata_ext {
namespace {

bool IsContinuation(unsigned char byte) { return (byte & 0xc0) == 0x80; }

// The size of the valid character of several bytes that starts `text`, or 0.
size_t WideCharacterSize(const unsigned char* text) {
  const unsigned char lead = text[0], second = text[1];
  if (lead < 0xc2 || lead > 0xf4 || !IsContinuation(second)) return 0;
  if (lead < 0xe0) return 2;
  // Overlong forms, surrogates, and values above U+10FFFF.
  if ((lead == 0xe0 && second < 0xa0) || (lead == 0xed && second > 0x9f) ||
      (lead == 0xf0 && second < 0x90) || (lead == 0xf4 && second > 0x8f) ||
      !IsContinuation(text[2])) {
    return 0;
  }
  return lead < 0xf0 ? 3 : IsContinuation(text[3]) ? 4 : 0;
}

// The size of the character at `text`, whose first byte is C2 or E1 to E3, if
// str.isspace accepts it, or 0.
int WideSpaceSize(const char* text) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(text);
  if (bytes[0] == 0xc2) return bytes[1] == 0x85 || bytes[1] == 0xa0 ? 2 : 0;
  const int code =
      (bytes[0] & 0x0f) << 12 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f);
  const bool is_space = code == 0x1680 || (code >= 0x2000 && code <= 0x200a) ||
                        code == 0x2028 || code == 0x2029 || code == 0x202f ||
                        code == 0x205f || code == 0x3000;
  return is_space ? 3 : 0;
}

// Marks the bytes of non-ASCII spaces that start at the bytes in `within`. The
// upper half is for those that reach into the next 64.
unsigned __int128 WideSpaceMask(const char* text, uint64_t within) {
  unsigned __int128 mask = 0;
  uint64_t leads = within & MaskWhere(text, [](ByteVector bytes) {
                     return (bytes == 0xc2) | (bytes - 0xe1 < 3);
                   });
  for (; leads; leads &= leads - 1) {
    const int at = LowestBit(leads);
    const unsigned __int128 bits = FirstBits(WideSpaceSize(text + at));
    mask |= bits << at;
  }
  return mask;
}

}  // namespace

bool IsUtf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
  size_t at = 0;
  while (at < text.size()) {
    const uint64_t wide =
        NonAsciiMask(text.data() + at) & FirstBits(text.size() - at);
    if (!wide) {
      at += 64;
      continue;
    }
    at += LowestBit(wide);
    do {
      const size_t size = WideCharacterSize(bytes + at);
      at += size;
      if (size == 0 || at > text.size()) return false;
    } while (at < text.size() && bytes[at] >= 0x80);
  }
  return true;
}

size_t Tokenizer::Split(std::string_view line, size_t limit) {
  const size_t edges = delimiter_.empty() ? SplitAtSpaces(line, limit)
                                          : SplitAtDelimiter(line, limit);
  return std::min(edges / 2, limit);
}

size_t Tokenizer::SplitAtSpaces(std::string_view line, size_t limit) {
  size_t count = 0;
  uint64_t in_token = 0;
  uint64_t carried_spaces = 0;
  // The end of the line counts as a space, which closes the last token.
  for (size_t at = 0; at <= line.size() && count / 2 < limit; at += 64) {
    const char* text = line.data() + at;
    const uint64_t within = FirstBits(line.size() - at);
    uint64_t spaces = std::exchange(carried_spaces, 0) |
                      MaskWhere(text, [](ByteVector bytes) {
                        return (bytes - '\t' < 5) | (bytes - 0x1c < 5);
                      });
    if (NonAsciiMask(text) & within) {
      const unsigned __int128 wide = WideSpaceMask(text, within);
      spaces |= static_cast<uint64_t>(wide);
      carried_spaces = wide >> 64;
    }
    const uint64_t tokens = ~spaces & within;
    uint32_t* out = RoomAfter(count);
    for (uint64_t changes = tokens ^ (tokens << 1 | in_token); changes;
         changes &= changes - 1) {
      *out++ = at + LowestBit(changes);
    }
    count = out - edges_.data();
    in_token = tokens >> 63;
  }
  return count;
}

size_t Tokenizer::SplitAtDelimiter(std::string_view line, size_t limit) {
  const unsigned char first = delimiter_[0];
  const size_t size = delimiter_.size();
  size_t count = 0;
  size_t start = 0;
  for (size_t at = 0; at < line.size(); at += 64) {
    if (count / 2 >= limit) return count;
    uint64_t found = FirstBits(line.size() - at) &
                     MaskWhere(line.data() + at, [first](ByteVector bytes) {
                       return bytes == first;
                     });
    uint32_t* out = RoomAfter(count);
    for (; found; found &= found - 1) {
      const size_t stop = at + LowestBit(found);
      if (size > 1 && (stop < start || line.substr(stop, size) != delimiter_)) {
        continue;
      }
      *out++ = start;
      *out++ = stop;
      start = stop + size;
    }
    count = out - edges_.data();
  }
  uint32_t* out = RoomAfter(count);
  out[0] = start;
  out[1] = line.size();
  return count + 2;
}

uint32_t* Tokenizer::RoomAfter(size_t count) {
  if (edges_.size() < count + 128) edges_.resize(count + 128);
  return edges_.data() + count;
}

}  // namespace tfdata_ext
