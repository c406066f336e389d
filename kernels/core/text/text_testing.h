#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_TESTING_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_TESTING_H_

// Slow and plain answers, which the text tests and the fuzzer compare with.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/base/byte_source.h"
#include "kernels/core/text/byte_mask.h"
#include "kernels/core/text/line_splitter.h"
#include "kernels/core/text/tokenizer.h"

namespace tfdata_ext::testing {

using Strings = std::vector<std::string>;
// Nothing stands for a line that is too long.
using Lines = std::vector<std::optional<std::string>>;

class StringSource : public ByteSource {
 public:
  StringSource(std::string bytes, size_t max_read)
      : bytes_(std::move(bytes)), max_read_(max_read) {}

  size_t Read(char* out, size_t capacity) override {
    const size_t size = bytes_.copy(out, std::min(capacity, max_read_), at_);
    at_ += size;
    return size;
  }

 private:
  const std::string bytes_;
  const size_t max_read_;
  size_t at_ = 0;
};

// With `resume`, each line comes from a new splitter at the last position.
inline Lines SplitLines(const std::string& bytes, size_t max_read,
                        size_t max_line_bytes = kMaxLineBytes,
                        bool resume = false, Newline newline = Newline::kAny) {
  Lines lines;
  std::optional<LineSplitter> splitter;
  for (LineSplitter::Position position;; position = splitter->position()) {
    if (resume || !splitter) {
      splitter.emplace(std::make_unique<StringSource>(
                           bytes.substr(position.offset), max_read),
                       position, newline, max_line_bytes);
    }
    std::string_view line;
    const LineSplitter::Result result = splitter->Next(&line);
    if (result == LineSplitter::kEnd) return lines;
    lines.emplace_back();
    if (result == LineSplitter::kLine) lines.back() = line;
  }
}

inline Lines PlainLines(const std::string& bytes, size_t max_line_bytes) {
  Lines lines;
  for (size_t start = 0; start < bytes.size();) {
    const size_t stop =
        std::min(bytes.find_first_of("\r\n", start), bytes.size());
    std::string line = bytes.substr(start, stop - start);
    if (start == 0 && line.rfind("\xef\xbb\xbf", 0) == 0) line.erase(0, 3);
    if (stop - start > max_line_bytes) {
      lines.emplace_back();
    } else if (stop < bytes.size() || !line.empty()) {
      lines.push_back(line);
    }
    start = stop + (bytes.compare(stop, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

// An allocation with no byte to spare, so that a sanitizer sees any overrun.
inline std::vector<char> Padded(const std::string& text, char filler) {
  std::vector<char> padded(text.size() + kTextPadding, filler);
  text.copy(padded.data(), text.size());
  return padded;
}

inline Strings SplitTokens(const std::string& line,
                           const std::string& delimiter,
                           size_t limit = kInt64Max, char filler = 'x') {
  Tokenizer tokenizer(delimiter);
  const std::vector<char> padded = Padded(line, filler);
  Strings tokens(tokenizer.Split({padded.data(), line.size()}, limit));
  const uint32_t* edges = tokenizer.edges();
  for (std::string& token : tokens) {
    token = line.substr(edges[0], edges[1] - edges[0]);
    edges += 2;
  }
  return tokens;
}

inline Strings PlainTokens(const std::string& line,
                           const std::string& delimiter) {
  static const Strings kSpaces = {
      "\t",     "\n",     "\v",     "\f",     "\r",       "\x1c",
      "\x1d",   "\x1e",   "\x1f",   " ",      "\xc2\x85", "\u00a0",
      "\u1680", "\u2000", "\u2001", "\u2002", "\u2003",   "\u2004",
      "\u2005", "\u2006", "\u2007", "\u2008", "\u2009",   "\u200a",
      "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"};
  const Strings marks = delimiter.empty() ? kSpaces : Strings{delimiter};
  Strings tokens(1);
  for (size_t at = 0; at < line.size();) {
    const auto mark = std::find_if(marks.begin(), marks.end(), [&](auto& text) {
      return text[0] == line[at] && line.compare(at, text.size(), text) == 0;
    });
    if (mark == marks.end()) {
      tokens.back() += line[at++];
    } else {
      tokens.emplace_back();
      at += mark->size();
    }
  }
  if (delimiter.empty()) {
    tokens.erase(std::remove(tokens.begin(), tokens.end(), ""), tokens.end());
  }
  return tokens;
}

inline bool PlainIsUtf8(const std::string& text) {
  static constexpr uint32_t kLowest[] = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < text.size();) {
    const unsigned char lead = text[at++];
    int size = 0;
    while (lead & 0x80 >> size) ++size;
    if (size == 1 || size > 4) return false;
    uint32_t code = lead & 0x7f >> size;
    for (int i = 1; i < size; ++i) {
      if (at == text.size() || (text[at] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[at++] & 0x3f);
    }
    if (code < kLowest[size] || code > 0x10ffff || code >> 11 == 0x1b) {
      return false;
    }
  }
  return true;
}

}  // namespace tfdata_ext::testing

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_TESTING_H_
