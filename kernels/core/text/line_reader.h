#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_LINE_READER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_LINE_READER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/text/line_splitter.h"
#include "kernels/core/text/text_plan.h"
#include "kernels/core/text/text_snapshot.h"

namespace tfdata_ext {

// Where a LineReader stood: a view of the numbers that it wrote.
class TextPlace {
 public:
  explicit TextPlace(const int64_t* numbers) : numbers_(numbers) {}

  static size_t Size(const TextPlan& plan) { return Side(plan.sides.size()); }

  const int64_t* numbers() const { return numbers_; }
  // Since the reader was made.
  int64_t bytes_read() const { return numbers_[0]; }
  uint64_t key() const { return numbers_[1]; }
  int64_t file(size_t side) const { return numbers_[Side(side)]; }
  int64_t line_number(size_t side) const { return numbers_[Side(side) + 2]; }

  // Adds what LineReader::Restore takes.
  void Save(const TextPlan& plan, std::vector<int64_t>& numbers) const {
    numbers.insert(numbers.end(), numbers_ + 1, numbers_ + Size(plan));
  }

 private:
  static size_t Side(size_t side) { return 7 + 5 * side; }

  const int64_t* numbers_;
};

// Reads the lines of one share after another, with every side in step.
class LineReader {
 public:
  enum Result { kLine, kOfOtherShard, kEndOfShare };

  LineReader(const TextPlan& plan, TextHost& host);

  // After a lasting Error it stands past the rest of the part. After any other
  // exception, the next call tries the same line again.
  Result Next();
  // Makes the next call of Next give this line again.
  void Unread() { is_unread_ = true; }
  // It lasts until the next call of Next. Nothing for one that is too long.
  std::optional<std::string_view> line(size_t side) const {
    const Cursor& cursor = cursors_[side];
    if (cursor.result == LineSplitter::kTooLong) return std::nullopt;
    return cursor.line;
  }

  // For the end of a share. False if that was the last.
  bool TakeShare();

  int64_t bytes_read() const { return bytes_read_; }

  // Writes TextPlace::Size numbers. Not for a line that is to be tried again.
  void WritePlace(int64_t* numbers) const;
  // For a new reader. Files are opened by the next call of Next.
  void Restore(SnapshotNumbers& numbers);

 private:
  struct Cursor {
    int64_t file = 0;
    LineSplitter::Position start;  // Of the splitter, while there is none.
    std::optional<LineSplitter> splitter;
    LineSplitter::Result result = LineSplitter::kEnd;
    std::string_view line;

    void MoveTo(int64_t next_file);
    void Close();
    const LineSplitter::Position& position() const {
      return splitter ? splitter->position() : start;
    }
  };

  bool StartPart();
  // False at the end of the part.
  bool AdvanceAll();
  void Advance(size_t side);
  const TextFile& File(size_t side) const;
  std::string LeftOut(size_t side) const;

  const TextPlan& plan_;
  TextHost& host_;
  TextShare share_;
  bool in_part_ = false;
  bool is_unread_ = false;
  int64_t next_shard_ = 0;  // The one that owns the next line.
  std::vector<Cursor> cursors_;
  size_t next_side_ = 0;  // Those before it hold the next line already.
  int64_t bytes_read_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_LINE_READER_H_
