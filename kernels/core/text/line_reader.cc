#include "kernels/core/text/line_reader.h"

#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/base/random.h"

namespace tfdata_ext {

void LineReader::Cursor::MoveTo(int64_t next_file) {
  file = next_file;
  start = {};
  splitter.reset();
}

void LineReader::Cursor::Close() {
  start = position();
  splitter.reset();
}

LineReader::LineReader(const TextPlan& plan, TextHost& host)
    : plan_(plan), host_(host), cursors_(plan.sides.size()) {}

LineReader::Result LineReader::Next() {
  if (std::exchange(is_unread_, false)) return kLine;
  while (in_part_ || StartPart()) {
    in_part_ = AdvanceAll();
    if (!in_part_) continue;
    const bool is_ours = next_shard_ == plan_.shard_index;
    if (++next_shard_ == plan_.shard_count) next_shard_ = 0;
    return is_ours ? kLine : kOfOtherShard;
  }
  return kEndOfShare;
}

bool LineReader::TakeShare() {
  if (share_.is_last) return false;
  share_ = host_.NextShare();
  return true;
}

bool LineReader::StartPart() {
  if (share_.begin == share_.end) return false;
  int64_t part = share_.begin++;
  const bool can_jump =
      !plan_.first_shards.empty() && !host_.reads_parts_in_turn();
  if (plan_.shuffle_buffer_size > 0 && (plan_.shard_count == 1 || can_jump)) {
    part = Permutation(plan_.parts(), DeriveKey(share_.key, 0))(part);
  }
  if (can_jump) next_shard_ = plan_.first_shards[part];
  for (Cursor& cursor : cursors_) cursor.MoveTo(part);
  return in_part_ = true;
}

bool LineReader::AdvanceAll() {
  // After a lasting fault the sides may be out of step, so the part is over.
  const auto leave_part = [&](Error error) {
    in_part_ = false;
    next_side_ = 0;
    return error;
  };
  for (; next_side_ < cursors_.size(); ++next_side_) {
    try {
      Advance(next_side_);
    } catch (const Error& error) {
      cursors_[next_side_].Close();
      if (error.is_passing()) throw;
      throw leave_part(Error(error).Advise(LeftOut(next_side_)));
    } catch (...) {
      // A connection or a codec that has failed is not used again.
      cursors_[next_side_].Close();
      throw;
    }
  }
  const bool ended = cursors_[0].result == LineSplitter::kEnd;
  for (size_t side = 1; side < cursors_.size(); ++side) {
    if (ended == (cursors_[side].result == LineSplitter::kEnd)) continue;
    const size_t shorter = ended ? 0 : side, longer = ended ? side : 0;
    throw leave_part(
        Error(Error::kInvalidArgument, "ends after ",
              cursors_[shorter].position().lines, " lines, but ",
              File(longer).path, " goes on")
            .About(File(shorter).path)
            .Advise("Parallel text needs as many lines on every side."));
  }
  next_side_ = 0;
  return !ended;
}

void LineReader::Advance(size_t side) {
  Cursor& cursor = cursors_[side];
  while (true) {
    if (!cursor.splitter) {
      std::unique_ptr<ByteSource> source = host_.Open(File(side));
      if (!source->Skip(cursor.start.offset)) {
        throw ChangedFileError(File(side).path);
      }
      cursor.splitter.emplace(std::move(source), cursor.start, plan_.newline,
                              plan_.max_line_bytes);
    }
    const int64_t offset = cursor.position().offset;
    cursor.result = cursor.splitter->Next(&cursor.line);
    bytes_read_ += cursor.position().offset - offset;
    if (cursor.result != LineSplitter::kEnd) return;
    if (plan_.part_per_file ||
        cursor.file + 1 == plan_.sides[side].files.size()) {
      cursor.Close();
      return;
    }
    cursor.MoveTo(cursor.file + 1);
  }
}

const TextFile& LineReader::File(size_t side) const {
  return plan_.sides[side].files[cursors_[side].file];
}

std::string LineReader::LeftOut(size_t side) const {
  const std::string from =
      " from line " + std::to_string(cursors_[side].position().lines + 1);
  if (!plan_.part_per_file) {
    return "To keep the sides in step, all text" + from +
           " of this file on is left out.";
  }
  return (cursors_.size() > 1 ? "The file and its parallel files are left out"
                              : "The file is left out") +
         from + " on.";
}

void LineReader::WritePlace(int64_t* numbers) const {
  const auto write = [&](auto... values) { ((*numbers++ = values), ...); };
  write(bytes_read_, share_.key, share_.begin, share_.end, share_.is_last,
        in_part_, next_shard_);
  for (const Cursor& cursor : cursors_) {
    const LineSplitter::Position& at = cursor.position();
    write(cursor.file, at.offset, at.lines, at.after_cr, at.in_long_line);
  }
}

void LineReader::Restore(SnapshotNumbers& numbers) {
  share_.key = numbers.Take(-kInt64Max - 1, kInt64Max);
  share_.begin = numbers.Take(0, plan_.parts());
  share_.end = numbers.Take(share_.begin, plan_.parts());
  share_.is_last = numbers.TakeFlag();
  in_part_ = numbers.TakeFlag();
  next_shard_ = numbers.Take(0, plan_.shard_count - 1);
  for (size_t side = 0; side < cursors_.size(); ++side) {
    Cursor& cursor = cursors_[side];
    cursor.MoveTo(numbers.Take(0, plan_.sides[side].files.size() - 1));
    cursor.start = {numbers.Take(), numbers.Take(), numbers.TakeFlag(),
                    numbers.TakeFlag()};
  }
}

}  // namespace tfdata_ext
