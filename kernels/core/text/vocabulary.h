#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_VOCABULARY_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_VOCABULARY_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/core/base/string_index.h"

namespace tfdata_ext {

inline constexpr uint32_t kPadId = 0;
inline constexpr uint32_t kBosId = 1;
inline constexpr uint32_t kEosId = 2;
inline constexpr uint32_t kUnknownId = 3;
inline constexpr std::string_view kBosToken = "<BOS>";
inline constexpr std::string_view kEosToken = "<EOS>";

class Vocabulary : public StringIndex {
 public:
  Vocabulary() : StringIndex(kUnknownId) {}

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
