#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_RECORD_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_RECORD_H_

// A record is one tokenized line, as 32-bit words that can be moved, joined and
// saved as they are. Each side in turn has its number of tokens, then either
//   their ids, or
//   two edges for each, and their text, filled up to a whole word.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/core/text/text_plan.h"
#include "kernels/core/text/tokenizer.h"

namespace tfdata_ext {

using Records = std::vector<uint32_t>;

struct RecordView {
  const uint32_t* begin = nullptr;
  const uint32_t* end = nullptr;

  size_t size() const { return end - begin; }
};

// One side of a record, without BOS and EOS.
class Tokens {
 public:
  Tokens(const uint32_t* words, const TextSide& side)
      : size_(words[0]),
        values_(words + 1),
        are_ids_(side.vocabulary.has_value()) {}

  size_t size() const { return size_; }
  const uint32_t* ids() const { return values_; }
  std::string_view text(size_t i) const {
    return {reinterpret_cast<const char*>(values_ + 2 * size_) + values_[2 * i],
            values_[2 * i + 1] - values_[2 * i]};
  }
  // Where the next side or record starts.
  const uint32_t* end() const {
    if (are_ids_ || size_ == 0) return values_ + size_;
    return values_ + 2 * size_ + (size_t{values_[2 * size_ - 1]} + 3) / 4;
  }

 private:
  size_t size_;
  const uint32_t* values_;
  bool are_ids_;
};

enum class SideOutcome { kAdded, kDropped, kTooManyTokens };

// Adds one side of a record for a line of valid, padded text, unless the plan
// drops or refuses that line.
SideOutcome AddSide(const TextPlan& plan, const TextSide& side,
                    std::string_view line, Tokenizer& tokenizer,
                    Records& records);

// The end of the record at `words`, which come from a checkpoint. Throws unless
// it is sound and ends by `limit`.
const uint32_t* CheckedRecordEnd(const TextPlan& plan, const uint32_t* words,
                                 const uint32_t* limit);

// Calls `visit` with the Tokens of one side of each record.
template <typename Visit>
void ForEachLine(const TextPlan& plan, const Records& records, size_t side,
                 Visit visit) {
  const uint32_t* words = records.data();
  while (words != records.data() + records.size()) {
    for (size_t i = 0; i < plan.sides.size(); ++i) {
      const Tokens tokens(words, plan.sides[i]);
      if (i == side) visit(tokens);
      words = tokens.end();
    }
  }
}

// These write a line with its BOS and EOS, and return the end of it.
inline int64_t* WriteLine(const TextPlan& plan, const Tokens& tokens,
                          int64_t* out) {
  if (plan.add_bos) *out++ = kBosId;
  out = std::copy_n(tokens.ids(), tokens.size(), out);
  if (plan.add_eos) *out++ = kEosId;
  return out;
}

template <typename String>
String* WriteLine(const TextPlan& plan, const Tokens& tokens, String* out) {
  const auto write = [&](std::string_view token) {
    out++->assign(token.data(), token.size());
  };
  if (plan.add_bos) write(kBosToken);
  for (size_t i = 0; i < tokens.size(); ++i) write(tokens.text(i));
  if (plan.add_eos) write(kEosToken);
  return out;
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_RECORD_H_
