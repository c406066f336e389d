#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_RECORD_READER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_RECORD_READER_H_

#include <chrono>
#include <cstdint>
#include <vector>

#include "kernels/core/text/chunk_queue.h"

namespace tfdata_ext {

// The records of an epoch's lines, in the order of the files. Its place is that
// of the last line that it passed, however far reading has run ahead.
class RecordReader {
 public:
  RecordReader(const TextPlan& plan, TextHost& host);

  void set_threads(int threads) { chunks_.set_threads(threads); }

  // A passing fault that was met before now may be over, so it is tried again
  // instead of thrown.
  void BeginBatch() { batch_began_ = std::chrono::steady_clock::now(); }

  // The next record, or an empty one at the end. After a lasting Error it
  // stands past the fault. Any other exception loses nothing.
  RecordView Peek() {
    const RecordView record =
        next_ < lines_ ? chunk_->record(next_) : RecordView();
    return record.size() > 0 ? record : Search();
  }
  // Passes the record that Peek gave.
  void Pop() { place_ = chunk_->place(next_++); }

  const TextPlace& place() const { return place_; }
  // For a new reader.
  void Restore(SnapshotNumbers& numbers);

 private:
  RecordView Search();
  // Throws its fault, if it ends with one.
  void LeaveChunk();
  void StandAtReader();

  const TextPlan& plan_;
  TextHost& host_;
  ChunkQueue chunks_;
  TextChunk* chunk_ = nullptr;
  size_t next_ = 0;
  size_t lines_ = 0;  // 0 until the chunk is tokenized.
  bool share_is_over_ = false;
  std::chrono::steady_clock::time_point batch_began_;
  std::vector<int64_t> place_between_chunks_;
  TextPlace place_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_RECORD_READER_H_
