#include "kernels/core/text/text_batcher.h"

#include <algorithm>
#include <utility>

namespace tfdata_ext {

TextBatcher::TextBatcher(const TextPlan& plan, TextHost& host)
    : plan_(plan), reader_(plan, host), buckets_(plan.batch_sizes.size()) {}

const TextBatch* TextBatcher::Peek() {
  reader_.BeginBatch();
  const bool shuffles = plan_.shuffle_buffer_size > 0;
  while (!ready_ && (shuffles ? TakeShuffled() : TakeInOrder())) continue;
  for (size_t i = 0; !ready_ && !plan_.drop_remainder && i < buckets_.size();
       ++i) {
    if (buckets_[i].lines > 0) ready_ = &buckets_[i];
  }
  return ready_;
}

void TextBatcher::Pop() {
  TextBatch& bucket = *std::exchange(ready_, nullptr);
  words_held_ -= bucket.records.size();
  bucket.lines = 0;
  bucket.records.clear();
}

bool TextBatcher::TakeInOrder() {
  const RecordView record = reader_.Peek();
  if (record.size() == 0) return false;
  AddToBucket(record);
  words_held_ += record.size();
  reader_.Pop();
  return true;
}

bool TextBatcher::TakeShuffled() {
  while (shuffle_buffer_.size() < plan_.shuffle_buffer_size) {
    const RecordView record = reader_.Peek();
    if (record.size() == 0) break;
    shuffle_buffer_.Add(record);
    words_held_ += record.size();
    reader_.Pop();
  }
  if (shuffle_buffer_.size() == 0) return false;
  const size_t drawn = shuffle_buffer_.Draw(reader_.place().key(), draws_);
  AddToBucket(shuffle_buffer_[drawn]);
  shuffle_buffer_.Remove(drawn);
  ++draws_;
  return true;
}

void TextBatcher::AddToBucket(RecordView record) {
  const size_t index = BucketOf(record);
  TextBatch& bucket = buckets_[index];
  bucket.records.insert(bucket.records.end(), record.begin, record.end);
  if (++bucket.lines == plan_.batch_sizes[index]) ready_ = &bucket;
}

size_t TextBatcher::BucketOf(RecordView record) const {
  const std::vector<int64_t>& boundaries = plan_.bucket_boundaries;
  if (boundaries.empty()) return 0;
  int64_t longest = 0;
  const uint32_t* words = record.begin;
  for (const TextSide& side : plan_.sides) {
    const Tokens tokens(words, side);
    longest = std::max<int64_t>(longest, tokens.size());
    words = tokens.end();
  }
  return std::upper_bound(boundaries.begin(), boundaries.end(),
                          longest + plan_.add_bos + plan_.add_eos) -
         boundaries.begin();
}

TextSnapshot TextBatcher::Save() const {
  TextSnapshot snapshot;
  auto& [numbers, records] = snapshot;
  reader_.place().Save(plan_, numbers);
  numbers.push_back(draws_);
  numbers.push_back(shuffle_buffer_.size());
  records.reserve(words_held_);
  for (size_t i = 0; i < shuffle_buffer_.size(); ++i) {
    const RecordView record = shuffle_buffer_[i];
    records.insert(records.end(), record.begin, record.end);
  }
  for (const TextBatch& bucket : buckets_) {
    numbers.push_back(bucket.lines);
    records.insert(records.end(), bucket.records.begin(), bucket.records.end());
  }
  return snapshot;
}

void TextBatcher::Restore(const TextSnapshot& snapshot) {
  SnapshotNumbers numbers(snapshot.numbers);
  const uint32_t* words = snapshot.records.data();
  const uint32_t* const limit = words + snapshot.records.size();
  const auto take_records = [&](int64_t count) {
    const uint32_t* first = words;
    while (count-- > 0) words = CheckedRecordEnd(plan_, words, limit);
    return RecordView{first, words};
  };
  reader_.Restore(numbers);
  draws_ = numbers.Take();
  for (int64_t i = numbers.Take(0, plan_.shuffle_buffer_size); i > 0; --i) {
    shuffle_buffer_.Add(take_records(1));
  }
  for (size_t i = 0; i < buckets_.size(); ++i) {
    buckets_[i].lines = numbers.Take(0, plan_.batch_sizes[i]);
    if (buckets_[i].lines == plan_.batch_sizes[i]) {
      ExpectOfSnapshot(!ready_);
      ready_ = &buckets_[i];
    }
    const RecordView records = take_records(buckets_[i].lines);
    buckets_[i].records.assign(records.begin, records.end);
  }
  ExpectOfSnapshot(numbers.done() && words == limit);
  words_held_ = snapshot.records.size();
}

}  // namespace tfdata_ext
