#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_VOCABULARY_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_VOCABULARY_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/base/error.h"

namespace tfdata_ext {

inline constexpr uint32_t kPadId = 0;
inline constexpr uint32_t kBosId = 1;
inline constexpr uint32_t kEosId = 2;
inline constexpr uint32_t kUnknownId = 3;
inline constexpr std::string_view kBosToken = "<BOS>";
inline constexpr std::string_view kEosToken = "<EOS>";

// Numbers distinct tokens from 0, in the order in which they are added.
class Vocabulary {
 public:
  Vocabulary();

  // Each token's id is its index. Throws if one is repeated.
  template <typename String>
  static Vocabulary Of(const String* tokens, size_t count) {
    Vocabulary vocabulary;
    for (size_t id = 0; id < count; ++id) {
      Require(vocabulary.Add(tokens[id]) == id,
              "The vocabulary repeats a token at id ", id, ".");
    }
    return vocabulary;
  }

  // The token's id, which is new if the token is.
  uint32_t Add(std::string_view token);
  // The token's id, or kUnknownId.
  uint32_t Find(std::string_view token) const;
  // Find, for the `count` tokens that `edges` marks in padded text.
  void FindAll(const char* text, const uint32_t* edges, size_t count,
               uint32_t* ids) const;

  size_t size() const { return offsets_.size() - 1; }
  std::string_view token(uint32_t id) const {
    return {text_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }

 private:
  // Most words fit in their slot, so a look-up touches one cache line. A longer
  // token's slot holds its hash.
  struct Slot {
    uint64_t head = 0;
    uint32_t tail = 0;  // Its top byte is never 0 in a slot that is taken.
    uint32_t id = kUnknownId;
  };

  static Slot PaddedKey(std::string_view token);
  static Slot Key(std::string_view token);
  // The index of the token's slot, or of the free one where it would go.
  size_t Probe(Slot key, std::string_view token) const;
  void Grow();

  std::vector<Slot> slots_;
  std::string text_;
  std::vector<size_t> offsets_ = {0};
};

class TokenCounter {
 public:
  void Count(std::string_view token);

  // Each token and its count, by falling count and then by bytes.
  std::vector<std::pair<std::string_view, int64_t>> Ranked(
      int64_t min_count, int64_t max_size) const;

 private:
  Vocabulary tokens_;
  std::vector<int64_t> counts_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_VOCABULARY_H_
