#include "kernels/core/text/chunk_queue.h"

#include <algorithm>
#include <new>
#include <utility>

namespace tfdata_ext {
namespace {

// A chunk holds at least one line, so long lines need a bound of their own.
constexpr int64_t kMaxChunkSizesAhead = 128;

}  // namespace

void ChunkQueue::set_threads(int threads) {
  if (std::exchange(threads_, threads) != threads) workers_.set_limit(threads);
}

TextChunk& ChunkQueue::Next() {
  if (current_ && current_->bytes() > 4 * plan_.chunk_bytes) current_.reset();
  // Enough to keep the rest at work while the system holds one thread back.
  const int64_t wanted = threads_ > 0 ? 12 + 3 * threads_ : 0;
  const int64_t ahead =
      std::min({wanted, bytes_taken_ / (4 * plan_.chunk_bytes), kMaxSlots - 1});
  while (end_ <= begin_ + ahead) AddSlot();

  Slot& first = slot(begin_);
  workers_.HelpUntil(*first.task);
  ++begin_;
  current_ = std::move(first.chunk);
  bytes_ahead_ -= current_->bytes();
  bytes_taken_ += current_->bytes();
  if (current_->ending() == TextChunk::kPassingFault) bytes_taken_ = 0;
  if (first.pauses) DropUnreadSlots();
  return *current_;
}

void ChunkQueue::AddSlot() {
  Slot& added = slot(end_);
  if (!added.chunk) {
    added.chunk =
        current_ ? std::move(current_) : std::make_unique<TextChunk>(plan_);
  }
  added.bytes =
      std::clamp(bytes_taken_ / 4, plan_.chunk_bytes / 16, plan_.chunk_bytes);
  added.is_read = added.pauses = false;
  added.task = workers_.Add([this, number = end_] { Fill(number); });
  ++end_;
}

void ChunkQueue::Fill(int64_t number) {
  {
    std::lock_guard lock(reader_mutex_);
    // An earlier slot's thread may not have got this far yet.
    while (!is_paused_ && next_to_read_ <= number) {
      Slot& next = slot(next_to_read_++);
      next.chunk->Read(reader_, next.bytes);
      const TextChunk::Ending ending = next.chunk->ending();
      const int64_t bytes_ahead = bytes_ahead_ += next.chunk->bytes();
      next.is_read = true;
      next.pauses = is_paused_ =
          ending == TextChunk::kEndOfShare ||
          ending == TextChunk::kPassingFault ||
          bytes_ahead > kMaxChunkSizesAhead * plan_.chunk_bytes;
    }
  }
  try {
    if (slot(number).is_read) slot(number).chunk->Tokenize();
  } catch (const std::bad_alloc&) {
    // The thread that takes the chunk tries again.
  }
}

void ChunkQueue::DropUnreadSlots() {
  for (; end_ > begin_; --end_) {
    slot(end_ - 1).task->Finish();
    slot(end_ - 1).chunk.reset();
  }
  is_paused_ = false;
}

}  // namespace tfdata_ext
