#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_CHUNK_QUEUE_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_CHUNK_QUEUE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "kernels/core/base/workers.h"
#include "kernels/core/text/line_reader.h"
#include "kernels/core/text/text_chunk.h"

namespace tfdata_ext {

// The chunks of a LineReader, in order. Other threads make them ahead of need:
// each takes its turn at the reader, and then tokenizes what it read.
class ChunkQueue {
 public:
  ChunkQueue(const TextPlan& plan, TextHost& host)
      : plan_(plan), reader_(plan, host) {}

  // How many threads may work beside the caller's.
  void set_threads(int threads);

  // The next chunk, which lasts until the next call, and is not yet tokenized
  // if memory ran out. If this throws, no line is lost.
  TextChunk& Next();

  // Only before the first chunk, or after one that ends a share.
  LineReader& reader() { return reader_; }

 private:
  static constexpr int64_t kMaxSlots = 64;

  struct Slot {
    std::unique_ptr<TextChunk> chunk;
    size_t bytes = 0;  // How many to read.
    bool is_read = false;
    bool pauses = false;  // The slots after it stay unread.
    std::shared_ptr<Task> task;
  };

  Slot& slot(int64_t number) { return slots_[number % kMaxSlots]; }
  void AddSlot();
  // On any thread.
  void Fill(int64_t number);
  void DropUnreadSlots();

  const TextPlan& plan_;
  int threads_ = 0;
  std::array<Slot, kMaxSlots> slots_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  std::unique_ptr<TextChunk> current_;
  // Reading ahead grows with this, so that a look at one batch costs little.
  int64_t bytes_taken_ = 0;
  std::atomic<int64_t> bytes_ahead_ = 0;

  std::mutex reader_mutex_;  // For the next three.
  LineReader reader_;
  int64_t next_to_read_ = 0;
  bool is_paused_ = false;

  Workers workers_;  // Last, so that its tasks end before the rest goes.
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_CHUNK_QUEUE_H_
