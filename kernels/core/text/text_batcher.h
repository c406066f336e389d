#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_BATCHER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_BATCHER_H_

#include <cstdint>
#include <vector>

#include "kernels/core/text/record_reader.h"
#include "kernels/core/text/shuffle_buffer.h"
#include "kernels/core/text/text_plan.h"
#include "kernels/core/text/text_record.h"
#include "kernels/core/text/text_snapshot.h"

namespace tfdata_ext {

struct TextBatch {
  int64_t lines = 0;
  Records records;
};

// One epoch of text: tokenizes, shuffles, buckets and batches its lines.
class TextBatcher {
 public:
  TextBatcher(const TextPlan& plan, TextHost& host);

  void set_threads(int threads) { reader_.set_threads(threads); }

  // The next batch, or null at the end. A faulty line or file throws an Error,
  // which costs no line that was read before it. A passing fault costs none.
  const TextBatch* Peek();
  // Passes the batch that Peek gave.
  void Pop();

  int64_t bytes_read() const { return reader_.place().bytes_read(); }
  // The size of the records in a snapshot.
  int64_t bytes_held() const { return words_held_ * sizeof(uint32_t); }

  TextSnapshot Save() const;
  // For a new batcher.
  void Restore(const TextSnapshot& snapshot);

 private:
  // These move the next record to its bucket, or return false at the end.
  bool TakeInOrder();
  bool TakeShuffled();

  void AddToBucket(RecordView record);
  size_t BucketOf(RecordView record) const;

  const TextPlan& plan_;
  RecordReader reader_;
  ShuffleBuffer shuffle_buffer_;
  int64_t draws_ = 0;
  std::vector<TextBatch> buckets_;
  TextBatch* ready_ = nullptr;  // The bucket that is the next batch.
  int64_t words_held_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_BATCHER_H_
