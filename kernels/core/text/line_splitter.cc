#include "kernels/core/text/line_splitter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/core/text/byte_mask.h"

namespace tfdata_ext {
namespace {

constexpr size_t kReadBytes = 1 << 16;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

LineSplitter::LineSplitter(std::unique_ptr<ByteSource> source, Position start,
                           Newline newline, size_t max_line_bytes)
    : source_(std::move(source)),
      cr_ends_lines_(newline == Newline::kAny),
      max_line_bytes_(max_line_bytes),
      position_(start),
      buffer_(kTextPadding) {}

LineSplitter::Result LineSplitter::Next(std::string_view* line) {
  size_t length = 0;
  while (true) {
    // The LF of a CRLF is dropped late, because looking ahead for it could meet
    // damage, and lose the whole line before it.
    if (position_.after_cr && begin_ < end_) {
      position_.after_cr = false;
      if (buffer_[begin_] == '\n') {
        Consume(1);
        ++line_feeds_;
      } else if (lone_crs_++ == 0) {
        first_lone_cr_ = position_.lines;
      }
    }
    length = FindEnding(length);
    const bool has_ending = begin_ + length < end_;
    if (position_.in_long_line) {
      Consume(std::exchange(length, 0));
    } else if (length > max_line_bytes_) {
      Consume(length);
      position_.in_long_line = true;
      ++position_.lines;
      return kTooLong;
    }
    if (!has_ending && Refill()) continue;

    *line = {&buffer_[begin_], length};
    if (position_.offset == 0 && line->substr(0, 3) == kByteOrderMark) {
      line->remove_prefix(3);
    }
    position_.after_cr = has_ending && buffer_[begin_ + length] == '\r';
    if (has_ending && !position_.after_cr) {
      ++line_feeds_;
      if (!line->empty() && line->back() == '\r') line->remove_suffix(1);
    }
    Consume(length + has_ending);
    if (!has_ending && line->empty()) return kEnd;
    if (std::exchange(position_.in_long_line, false)) continue;
    ++position_.lines;
    return kLine;
  }
}

size_t LineSplitter::FindEnding(size_t scanned) const {
  const unsigned char other = cr_ends_lines_ ? '\r' : '\n';
  for (size_t at = begin_ + scanned; at < end_; at += 64) {
    const uint64_t endings = MaskWhere(&buffer_[at], [other](ByteVector bytes) {
      return (bytes == '\n') | (bytes == other);
    });
    if (endings) return std::min(at + LowestBit(endings), end_) - begin_;
  }
  return end_ - begin_;
}

void LineSplitter::Consume(size_t size) {
  begin_ += size;
  position_.offset += size;
}

bool LineSplitter::Refill() {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), &buffer_[begin_], end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes + kTextPadding));
  const size_t size = source_->Read(&buffer_[end_], kReadBytes);
  end_ += size;
  return size > 0;
}

}  // namespace tfdata_ext
