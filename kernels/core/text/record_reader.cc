#include "kernels/core/text/record_reader.h"

#include <algorithm>
#include <utility>

namespace tfdata_ext {

RecordReader::RecordReader(const TextPlan& plan, TextHost& host)
    : plan_(plan),
      host_(host),
      chunks_(plan, host),
      place_between_chunks_(TextPlace::Size(plan)),
      place_(place_between_chunks_.data()) {
  StandAtReader();
}

RecordView RecordReader::Search() {
  while (true) {
    if (share_is_over_) {
      // Never ahead of need, since the tf.data service hands out each once.
      if (!chunks_.reader().TakeShare()) return {};
      share_is_over_ = false;
      StandAtReader();
    }
    if (!chunk_) {
      host_.Poll();
      chunk_ = &chunks_.Next();
    }
    if (!chunk_->is_tokenized()) chunk_->Tokenize();
    for (lines_ = chunk_->lines(); next_ < lines_; Pop()) {
      const RecordView record = chunk_->record(next_);
      if (record.size() > 0) return record;
      try {
        chunk_->CheckLine(next_);
      } catch (const Error&) {
        Pop();
        throw;
      }
    }
    LeaveChunk();
  }
}

void RecordReader::LeaveChunk() {
  const TextChunk& chunk = *std::exchange(chunk_, nullptr);
  next_ = lines_ = 0;
  const bool passes = chunk.ending() == TextChunk::kPassingFault;
  if (!passes) place_ = chunk.last_place();
  std::vector<int64_t>& kept = place_between_chunks_;
  if (place_.numbers() != kept.data()) {
    std::copy_n(place_.numbers(), kept.size(), kept.data());
    place_ = TextPlace(kept.data());
  }
  share_is_over_ = chunk.ending() == TextChunk::kEndOfShare;
  if (passes && chunk.read_at() < batch_began_) return;
  if (chunk.fault()) std::rethrow_exception(chunk.fault());
}

void RecordReader::StandAtReader() {
  chunks_.reader().WritePlace(place_between_chunks_.data());
}

void RecordReader::Restore(SnapshotNumbers& numbers) {
  chunks_.reader().Restore(numbers);
  StandAtReader();
}

}  // namespace tfdata_ext
