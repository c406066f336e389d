#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TOKENIZER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TOKENIZER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tfdata_ext {

// Whether Python would decode this padded text as UTF-8.
bool IsUtf8(std::string_view text);

// Python's str.split, over UTF-8.
class Tokenizer {
 public:
  // An empty `delimiter` stands for runs of white space.
  explicit Tokenizer(std::string delimiter)
      : delimiter_(std::move(delimiter)) {}

  // Splits valid, padded text of under 4 GiB, and returns the number of tokens.
  // It stops early, with `limit`, once it has found that many.
  size_t Split(std::string_view line, size_t limit);

  // Token i of the last line is its bytes from edges[2i] up to edges[2i + 1].
  const uint32_t* edges() const { return edges_.data(); }

 private:
  // These return the number of edges.
  size_t SplitAtSpaces(std::string_view line, size_t limit);
  size_t SplitAtDelimiter(std::string_view line, size_t limit);
  // Where to write, after `count` edges, those of the next 64 bytes.
  uint32_t* RoomAfter(size_t count);

  const std::string delimiter_;
  std::vector<uint32_t> edges_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TOKENIZER_H_
