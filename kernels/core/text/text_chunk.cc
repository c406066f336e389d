#include "kernels/core/text/text_chunk.h"

#include <limits>

#include "kernels/core/text/byte_mask.h"

namespace tfdata_ext {
namespace {

// The size that stands for a line over the limit, which has no text.
constexpr uint32_t kTooLongSize = std::numeric_limits<uint32_t>::max();
// About what a line costs besides its text, so that blank ones fill a chunk
// too.
constexpr size_t kBytesPerLine = 32;
// Passing over other shards' lines also fills it, at this much less a byte.
constexpr size_t kScansPerByte = 8;

size_t TextSize(uint32_t size) { return size == kTooLongSize ? 0 : size; }

}  // namespace

TextChunk::TextChunk(const TextPlan& plan)
    : plan_(plan),
      place_size_(TextPlace::Size(plan)),
      tokenizer_(plan.delimiter),
      last_place_(place_size_) {}

void TextChunk::Read(LineReader& reader, size_t bytes) noexcept {
  lines_ = 0;
  text_.clear();
  sizes_.clear();
  ending_ = kFull;
  fault_ = nullptr;
  is_tokenized_ = false;
  const int64_t scan_limit = reader.bytes_read() + bytes * kScansPerByte;
  try {
    do {
      const LineReader::Result result = reader.Next();
      if (result == LineReader::kEndOfShare) ending_ = kEndOfShare;
      if (result != LineReader::kLine) continue;
      try {
        AddLine(reader);
      } catch (...) {
        reader.Unread();
        throw;
      }
    } while (ending_ == kFull &&
             text_.size() + lines_ * kBytesPerLine < bytes &&
             reader.bytes_read() < scan_limit);
  } catch (const Error& error) {
    ending_ = error.is_passing() ? kPassingFault : kLastingFault;
    fault_ = std::current_exception();
  } catch (...) {
    ending_ = kPassingFault;
    fault_ = std::current_exception();
  }
  read_at_ = std::chrono::steady_clock::now();
  bytes_ = text_.size() + lines_ * kBytesPerLine;
  if (ending_ != kPassingFault) reader.WritePlace(last_place_.data());
}

void TextChunk::AddLine(const LineReader& reader) {
  for (size_t side = 0; side < plan_.sides.size(); ++side) {
    const auto line = reader.line(side);
    sizes_.push_back(line ? line->size() : kTooLongSize);
    if (!line) continue;
    // With room for the padding, so that a long line is not copied for that.
    const size_t needed = text_.size() + line->size() + kTextPadding;
    if (needed > text_.capacity()) text_.reserve(needed);
    text_.append(*line);
  }
  const size_t at = lines_ * place_size_;
  if (places_.size() == at) places_.resize(2 * at + place_size_);
  reader.WritePlace(&places_[at]);
  ++lines_;
}

void TextChunk::Tokenize() {
  text_.append(kTextPadding, '\n');
  records_.clear();
  line_faults_.clear();
  record_starts_.resize(lines_ + 1);
  const char* text = text_.data();
  const uint32_t* size = sizes_.data();
  for (size_t line = 0; line < lines_; ++line) {
    if (!AddRecord(line, text)) records_.resize(record_starts_[line]);
    record_starts_[line + 1] = records_.size();
    for (size_t i = 0; i < plan_.sides.size(); ++i) text += TextSize(*size++);
  }
  is_tokenized_ = true;
  if (text_.size() > 4 * plan_.chunk_bytes) std::string().swap(text_);
}

bool TextChunk::AddRecord(size_t line, const char* text) {
  const size_t sides = plan_.sides.size();
  const uint32_t* sizes = &sizes_[line * sides];
  const auto refuse = [&](Flaw flaw, size_t side) {
    line_faults_[line] = {flaw, side};
    return false;
  };
  // A fault is reported even if another side would drop the line.
  for (size_t side = 0, at = 0; side < sides; at += sizes[side++]) {
    if (sizes[side] == kTooLongSize) return refuse(kTooLong, side);
    if (!IsUtf8({text + at, sizes[side]})) return refuse(kInvalid, side);
  }
  for (size_t side = 0; side < sides; text += sizes[side++]) {
    const SideOutcome outcome = AddSide(
        plan_, plan_.sides[side], {text, sizes[side]}, tokenizer_, records_);
    if (outcome == SideOutcome::kDropped) return false;
    if (outcome != SideOutcome::kAdded) return refuse(kTooManyTokens, side);
  }
  return true;
}

void TextChunk::CheckLine(size_t line) const {
  const auto found = line_faults_.find(line);
  if (found == line_faults_.end()) return;
  const auto [flaw, side] = found->second;
  const TextFile& file = plan_.sides[side].files[place(line).file(side)];
  const auto error =
      [&, number = place(line).line_number(side)](const auto&... cause) {
        return Error(Error::kInvalidArgument, "line ", number, cause...)
            .At(file.path);
      };
  if (flaw == kTooLong) {
    throw error(" is over the limit of ", plan_.max_line_bytes >> 20, " MiB")
        .Advise("Break it into shorter lines.");
  }
  if (flaw == kTooManyTokens) {
    throw error(" is over the limit of ", plan_.max_line_tokens, " tokens")
        .Advise("Break it into shorter lines, or pass max_length=.");
  }
  throw error(" is not valid ", file.encoding)
      .Advise(
          "Pass the encoding that the file was saved in, such as "
          "encoding=\"cp1252\" or encoding=\"utf-16\"",
          file.compression.empty()
              ? ", or compression_type= if it is compressed."
              : ".");
}

}  // namespace tfdata_ext
