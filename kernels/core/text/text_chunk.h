#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_CHUNK_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_CHUNK_H_

#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <string>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/core/text/line_reader.h"
#include "kernels/core/text/text_record.h"
#include "kernels/core/text/tokenizer.h"

namespace tfdata_ext {

// A run of lines. Chunks are read in turn, and each is then tokenized on its
// own, by any thread.
class TextChunk {
 public:
  // Why there are no more lines in it.
  enum Ending { kFull, kEndOfShare, kLastingFault, kPassingFault };

  explicit TextChunk(const TextPlan& plan);

  // Replaces the lines with about `bytes` of the next ones. A fault is kept as
  // the ending.
  void Read(LineReader& reader, size_t bytes) noexcept;
  // If memory runs out, it throws and can be called again.
  void Tokenize();

  size_t lines() const { return lines_; }
  // Of text, as it was read.
  size_t bytes() const { return bytes_; }
  Ending ending() const { return ending_; }
  const std::exception_ptr& fault() const { return fault_; }
  std::chrono::steady_clock::time_point read_at() const { return read_at_; }

  // Where the reader stood after this line.
  TextPlace place(size_t line) const {
    return TextPlace(&places_[line * place_size_]);
  }
  // Where it stood at the ending, unless that is a passing fault.
  TextPlace last_place() const { return TextPlace(last_place_.data()); }

  bool is_tokenized() const { return is_tokenized_; }
  // Empty for a line that is dropped or faulty.
  RecordView record(size_t line) const {
    return {records_.data() + record_starts_[line],
            records_.data() + record_starts_[line + 1]};
  }
  // Throws if the line is faulty.
  void CheckLine(size_t line) const;

 private:
  enum Flaw { kTooLong, kInvalid, kTooManyTokens };
  struct LineFault {
    Flaw flaw;
    size_t side;
  };

  void AddLine(const LineReader& reader);
  // False if the line is dropped or faulty.
  bool AddRecord(size_t line, const char* text);

  const TextPlan& plan_;
  const size_t place_size_;
  Tokenizer tokenizer_;

  size_t lines_ = 0;
  size_t bytes_ = 0;
  std::string text_;             // Each side of each line, end to end.
  std::vector<uint32_t> sizes_;  // Of those.
  std::vector<int64_t> places_;
  std::vector<int64_t> last_place_;
  Ending ending_ = kFull;
  std::exception_ptr fault_;
  std::chrono::steady_clock::time_point read_at_;  // When reading ended.

  bool is_tokenized_ = false;
  Records records_;
  std::vector<size_t> record_starts_;
  std::map<size_t, LineFault> line_faults_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_CHUNK_H_
