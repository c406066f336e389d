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

// Reads one shard's lines from all files, with every side in step.
class LineReader {
 public:
  LineReader(const TextPlan& plan, TextHost& host);

  // Moves to the next line, or returns false at the end. After throwing an
  // Error it stands past the fault: the line, or the rest of the part.
  bool Next();
  // Valid, padded UTF-8, which lasts until the next call of Next.
  std::string_view line(size_t side) const { return cursors_[side].line; }

  uint64_t key() const { return share_.key; }
  // Since this reader was made.
  int64_t bytes_read() const { return bytes_read_; }

  void Save(std::vector<int64_t>& numbers) const;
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
    const LineSplitter::Position& position() const {
      return splitter ? splitter->position() : start;
    }
  };

  bool StartPart();
  // False at the end of the part.
  bool AdvanceAll();
  void Advance(size_t side);
  void CheckLine(size_t side) const;
  const TextFile& File(size_t side) const;
  std::string LeftOut(size_t side) const;

  const TextPlan& plan_;
  TextHost& host_;
  TextShare share_;
  bool in_part_ = false;
  int64_t next_shard_ = 0;  // The one that owns the next line.
  std::vector<Cursor> cursors_;
  int64_t bytes_read_ = 0;
  int64_t next_poll_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_LINE_READER_H_
