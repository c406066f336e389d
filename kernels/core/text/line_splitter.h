#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_LINE_SPLITTER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_LINE_SPLITTER_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "kernels/core/base/byte_source.h"
#include "kernels/core/base/limits.h"
#include "kernels/core/text/text_plan.h"

namespace tfdata_ext {

// Cuts UTF-8 bytes at line endings, and drops a leading byte order mark.
class LineSplitter {
 public:
  enum Result { kLine, kTooLong, kEnd };

  // Enough to go on from in a new source of the same bytes.
  struct Position {
    int64_t offset = 0;
    int64_t lines = 0;
    bool after_cr = false;
    bool in_long_line = false;
  };

  // `source` must stand at `start.offset`.
  LineSplitter(std::unique_ptr<ByteSource> source, Position start,
               Newline newline, size_t max_line_bytes = kMaxLineBytes);

  // For kLine, sets `line` to padded text that lasts until the next call.
  // kTooLong comes as soon as the limit is passed, and counts as that line.
  Result Next(std::string_view* line);

  const Position& position() const { return position_; }
  // Of the lines that this splitter has passed, those that a CR alone ended,
  // and the number of the first. One at the very end does not count.
  int64_t lone_crs() const { return lone_crs_; }
  int64_t first_lone_cr() const { return first_lone_cr_; }
  int64_t line_feeds() const { return line_feeds_; }

 private:
  // The length of the unread bytes up to a line ending, or of all of them. The
  // first `scanned` are known to hold none.
  size_t FindEnding(size_t scanned) const;
  void Consume(size_t size);
  bool Refill();

  const std::unique_ptr<ByteSource> source_;
  const bool cr_ends_lines_;
  const size_t max_line_bytes_;
  Position position_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  int64_t lone_crs_ = 0;
  int64_t first_lone_cr_ = 0;
  int64_t line_feeds_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_LINE_SPLITTER_H_
