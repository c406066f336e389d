#include "kernels/core/base/string_index.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "kernels/core/base/error.h"
#include "kernels/core/base/number.h"

namespace tfdata_ext {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr size_t kMaxInlineBytes = 11;
constexpr uint32_t kLongTail = 0xff000000;

// For each size of token, the bits of a key that are its bytes.
constexpr auto kMasks = [] {
  std::array<std::array<uint64_t, 2>, kMaxInlineBytes + 1> masks = {};
  for (size_t size = 0; size <= kMaxInlineBytes; ++size) {
    for (size_t i = 0; i < size; ++i) {
      masks[size][i / 8] |= uint64_t{0xff} << i % 8 * 8;
    }
  }
  return masks;
}();

uint64_t Hash(uint64_t head, uint64_t tail) {
  const unsigned __int128 product =
      static_cast<unsigned __int128>(head ^ 0x9e3779b97f4a7c15) *
      (tail ^ 0xbf58476d1ce4e5b9);
  return product ^ product >> 64;
}

}  // namespace

StringIndex::StringIndex(uint32_t missing)
    : free_slot_{0, 0, missing}, slots_(16, free_slot_) {}

inline StringIndex::Slot StringIndex::PaddedKey(std::string_view token) {
  const size_t size = token.size();
  if (size > kMaxInlineBytes) {
    return {std::hash<std::string_view>()(token), kLongTail};
  }
  const uint64_t tail = Load<uint32_t>(token.data() + 8) & kMasks[size][1];
  return {Load<uint64_t>(token.data()) & kMasks[size][0],
          static_cast<uint32_t>(tail | (size + 1) << 24)};
}

inline StringIndex::Slot StringIndex::Key(std::string_view token) {
  if (token.size() > kMaxInlineBytes) return PaddedKey(token);
  char padded[kMaxInlineBytes + 1] = {};
  token.copy(padded, token.size());
  return PaddedKey({padded, token.size()});
}

inline size_t StringIndex::Probe(Slot key, std::string_view text) const {
  for (size_t index = Hash(key.head, key.tail);; ++index) {
    index &= slots_.size() - 1;
    const Slot& slot = slots_[index];
    if (slot.head == key.head && slot.tail == key.tail &&
        (key.tail != kLongTail || token(slot.id) == text)) {
      return index;
    }
    if (slot.tail == 0) return index;
  }
}

uint32_t StringIndex::Add(std::string_view token) {
  Slot key = Key(token);
  Slot& slot = slots_[Probe(key, token)];
  if (slot.tail != 0) return slot.id;
  Require(size() < std::numeric_limits<int32_t>::max(),
          "There are over 2**31 distinct tokens. Count a sample of the text.");
  key.id = size();
  text_ += token;
  offsets_.push_back(text_.size());
  slot = key;
  if (size() * 2 > slots_.size()) Grow();
  return key.id;
}

uint32_t StringIndex::Find(std::string_view token) const {
  return slots_[Probe(Key(token), token)].id;
}

void StringIndex::FindAll(const char* text, const uint32_t* edges, size_t count,
                          uint32_t* ids) const {
  const auto token_at = [&](size_t i) {
    return std::string_view(text + edges[2 * i],
                            edges[2 * i + 1] - edges[2 * i]);
  };
  // Rare words miss the cache. Asking for a group's slots first lets those
  // waits overlap.
  constexpr size_t kGroup = 64;
  uint64_t heads[kGroup];
  uint32_t tails[kGroup];
  for (size_t first = 0; first < count; first += kGroup) {
    const size_t size = std::min(kGroup, count - first);
    for (size_t i = 0; i < size; ++i) {
      const Slot key = PaddedKey(token_at(first + i));
      heads[i] = key.head;
      tails[i] = key.tail;
      __builtin_prefetch(
          &slots_[Hash(key.head, key.tail) & (slots_.size() - 1)]);
    }
    for (size_t i = 0; i < size; ++i) {
      ids[first + i] =
          slots_[Probe({heads[i], tails[i]}, token_at(first + i))].id;
    }
  }
}

void StringIndex::Grow() {
  slots_ = std::vector<Slot>(slots_.size() * 2, free_slot_);
  // In order of id, so that the most frequent tokens get their first choice.
  for (uint32_t id = 0; id < size(); ++id) {
    Slot key = Key(token(id));
    key.id = id;
    slots_[Probe(key, token(id))] = key;
  }
}

}  // namespace tfdata_ext
