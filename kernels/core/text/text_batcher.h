#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_BATCHER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_BATCHER_H_

#include <cstdint>
#include <vector>

#include "kernels/core/text/line_reader.h"
#include "kernels/core/text/text_plan.h"
#include "kernels/core/text/text_record.h"
#include "kernels/core/text/text_snapshot.h"
#include "kernels/core/text/tokenizer.h"

namespace tfdata_ext {

struct TextBatch {
  int64_t lines = 0;
  Records records;
};

// One epoch of text: tokenizes, shuffles, buckets and batches its lines.
class TextBatcher {
 public:
  TextBatcher(const TextPlan& plan, TextHost& host);

  // A batch that lasts until the next call, or null at the end. A faulty line
  // or file throws an Error, which costs no line that was read before it.
  const TextBatch* Next();

  int64_t bytes_read() const { return reader_.bytes_read(); }
  // The size of the records in a snapshot.
  int64_t bytes_held() const { return words_held_ * sizeof(uint32_t); }

  TextSnapshot Save() const;
  // For a new batcher.
  void Restore(const TextSnapshot& snapshot);

 private:
  // These leave the next record in `record_`, or return false at the end.
  bool Read();
  bool ReadShuffled();

  size_t BucketOfRecord() const;
  const TextBatch* Emit(TextBatch& bucket);

  const TextPlan& plan_;
  LineReader reader_;
  Tokenizer tokenizer_;
  Records record_;
  std::vector<Records> shuffle_buffer_;
  int64_t draws_ = 0;
  std::vector<TextBatch> buckets_;
  TextBatch emitted_;
  int64_t words_held_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_BATCHER_H_
