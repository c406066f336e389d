// Compares the line splitter, the tokenizer and the vocabulary with plain
// versions of them. From the project's root:
//
//   clang++ -std=c++17 -O1 -g -I. -fsanitize=fuzzer,address,undefined
//       kernels/core/{text_fuzzer,line_splitter,tokenizer,vocabulary}.cc

#include <cstdlib>
#include <iostream>
#include <map>

#include "kernels/core/text/text_testing.h"
#include "kernels/core/text/vocabulary.h"

namespace tfdata_ext::testing {
namespace {

void Verify(bool condition, const char* claim) {
  if (condition) return;
  std::cerr << "Not true: " << claim << "\n";
  std::abort();
}

void CheckVocabulary(const Strings& tokens, char filler) {
  Vocabulary vocabulary;
  std::map<std::string, uint32_t> ids;
  for (const std::string& token : tokens) {
    const uint32_t edges[] = {0, static_cast<uint32_t>(token.size())};
    uint32_t found;
    vocabulary.FindAll(Padded(token, filler).data(), edges, 1, &found);
    Verify(found == (ids.count(token) ? ids[token] : kUnknownId),
           "a look-up finds what was added");
    Verify(
        vocabulary.Add(token) == ids.emplace(token, ids.size()).first->second,
        "ids follow the order of adding");
  }
}

void CheckText(const std::string& bytes, const uint8_t* settings) {
  static const Strings kDelimiters = {"",   "",   "",    " ",
                                      "\t", "aa", "<|>", "\u3001"};
  const size_t max_read = settings[0] + 1;
  const size_t max_line_bytes = settings[1] < 128 ? settings[1] : kMaxLineBytes;
  const std::string& delimiter = kDelimiters[settings[2] % kDelimiters.size()];
  const size_t limit = settings[3];
  const char filler = settings[4];

  const Lines lines = PlainLines(bytes, max_line_bytes);
  Verify(SplitLines(bytes, max_read, max_line_bytes) == lines,
         "lines do not depend on the size of reads");
  if (lines.size() < 16) {
    Verify(SplitLines(bytes, max_read, max_line_bytes, true) == lines,
           "a splitter can resume after any line");
  }
  Strings all_tokens;
  for (const auto& line : lines) {
    if (!line) continue;
    const bool is_valid = PlainIsUtf8(*line);
    Verify(IsUtf8({Padded(*line, filler).data(), line->size()}) == is_valid,
           "validity does not depend on the padding");
    if (!is_valid) continue;
    Strings tokens = PlainTokens(*line, delimiter);
    Verify(SplitTokens(*line, delimiter, kInt64Max, filler) == tokens,
           "tokens are those of str.split");
    tokens.resize(std::min(tokens.size(), limit));
    Verify(SplitTokens(*line, delimiter, limit, filler) == tokens,
           "a limit keeps the first tokens");
    all_tokens.insert(all_tokens.end(), tokens.begin(), tokens.end());
  }
  CheckVocabulary(all_tokens, filler);
}

}  // namespace
}  // namespace tfdata_ext::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kSettings = 5;
  if (size < kSettings) return 0;
  tfdata_ext::testing::CheckText({data + kSettings, data + size}, data);
  return 0;
}
