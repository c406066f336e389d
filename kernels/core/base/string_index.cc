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

// In a table far larger than the cache, memory matters more than a probe.
bool IsCrowded(size_t count, size_t capacity) {
  return capacity < 1 << 21 ? count * 2 > capacity : count * 3 > capacity * 2;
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

// As PaddedKey, by loads that overlap instead of passing the token's end.
inline StringIndex::Slot StringIndex::Key(std::string_view token) {
  const size_t size = token.size();
  if (size > kMaxInlineBytes) return PaddedKey(token);
  const char* const bytes = token.data();
  uint64_t head = 0, tail = 0;
  if (size >= 8) {
    head = Load<uint64_t>(bytes);
    tail = uint64_t{Load<uint32_t>(bytes + size - 4)} >> (12 - size) * 8;
  } else if (size >= 4) {
    head = Load<uint32_t>(bytes) | uint64_t{Load<uint32_t>(bytes + size - 4)}
                                       << (size - 4) * 8;
  } else if (size > 0) {
    for (const size_t i : {size_t{0}, size / 2, size - 1})
      head |= uint64_t{Load<uint8_t>(bytes, i)} << i * 8;
  }
  return {head, static_cast<uint32_t>(tail | (size + 1) << 24)};
}

inline size_t StringIndex::Home(Slot key) const {
  return Hash(key.head, key.tail) & (slots_.size() - 1);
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

inline uint32_t StringIndex::Insert(Slot key, std::string_view token) {
  Slot& slot = slots_[Probe(key, token)];
  if (slot.tail != 0) return slot.id;
  Require(size() < std::numeric_limits<int32_t>::max(),
          "There are over 2**31 distinct tokens. Count a sample of the text.");
  key.id = size();
  text_ += token;
  offsets_.push_back(text_.size());
  slot = key;
  MakeRoom(size());
  return key.id;
}

uint32_t StringIndex::Add(std::string_view token) {
  return Insert(Key(token), token);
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
  uint64_t heads[kGroup];
  uint32_t tails[kGroup];
  for (size_t first = 0; first < count; first += kGroup) {
    const size_t size = std::min(kGroup, count - first);
    for (size_t i = 0; i < size; ++i) {
      const Slot key = PaddedKey(token_at(first + i));
      heads[i] = key.head;
      tails[i] = key.tail;
      __builtin_prefetch(&slots_[Home(key)]);
    }
    for (size_t i = 0; i < size; ++i) {
      ids[first + i] =
          slots_[Probe({heads[i], tails[i]}, token_at(first + i))].id;
    }
  }
}

void StringIndex::PrepareGroup(const std::string_view* tokens, size_t count,
                               Slot* keys) const {
  bool has_long = false;
  for (size_t i = 0; i < count; ++i) {
    keys[i] = Key(tokens[i]);
    has_long |= keys[i].tail == kLongTail;
    __builtin_prefetch(&slots_[Home(keys[i])]);
  }
  if (!has_long) return;
  // A long token is compared with its text, which is two more misses away.
  const size_t* offsets[kGroup];
  for (size_t i = 0; i < count; ++i) {
    const Slot& slot = slots_[Home(keys[i])];
    offsets[i] = &offsets_[slot.tail == kLongTail ? slot.id : 0];
    __builtin_prefetch(offsets[i]);
  }
  for (size_t i = 0; i < count; ++i)
    __builtin_prefetch(text_.data() + *offsets[i]);
}

void StringIndex::AddGroup(const std::string_view* tokens, size_t count,
                           uint32_t* ids) {
  Slot keys[kGroup];
  PrepareGroup(tokens, count, keys);
  for (size_t i = 0; i < count; ++i) ids[i] = Insert(keys[i], tokens[i]);
}

void StringIndex::FindGroup(const std::string_view* tokens, size_t count,
                            uint32_t* ids) const {
  Slot keys[kGroup];
  PrepareGroup(tokens, count, keys);
  for (size_t i = 0; i < count; ++i)
    ids[i] = slots_[Probe(keys[i], tokens[i])].id;
}

void StringIndex::Reserve(size_t count, size_t bytes) {
  text_.reserve(bytes);
  offsets_.reserve(count + 1);
  MakeRoom(count);
}

void StringIndex::MakeRoom(size_t count) {
  size_t capacity = slots_.size();
  while (IsCrowded(count, capacity)) capacity *= 2;
  if (capacity == slots_.size()) return;
  slots_ = std::vector<Slot>();  // First, so that there is one table at a time.
  slots_.resize(capacity, free_slot_);
  // In order of id, so that the most frequent tokens get their first choice.
  std::string_view tokens[kGroup];
  Slot keys[kGroup];
  for (size_t first = 0; first < size(); first += kGroup) {
    const size_t group = std::min(kGroup, size() - first);
    for (size_t i = 0; i < group; ++i) tokens[i] = token(first + i);
    PrepareGroup(tokens, group, keys);
    for (size_t i = 0; i < group; ++i) {
      keys[i].id = first + i;
      slots_[Probe(keys[i], tokens[i])] = keys[i];
    }
  }
}

}  // namespace tfdata_ext
