#include "kernels/core/text/text_batcher.h"

#include <algorithm>
#include <utility>

#include "kernels/core/base/random.h"

namespace tfdata_ext {

TextBatcher::TextBatcher(const TextPlan& plan, TextHost& host)
    : plan_(plan),
      reader_(plan, host),
      tokenizer_(plan.delimiter),
      buckets_(plan.batch_sizes.size()) {}

const TextBatch* TextBatcher::Next() {
  while (plan_.shuffle_buffer_size > 0 ? ReadShuffled() : Read()) {
    const size_t index = BucketOfRecord();
    TextBatch& bucket = buckets_[index];
    bucket.records.insert(bucket.records.end(), record_.begin(), record_.end());
    if (++bucket.lines == plan_.batch_sizes[index]) return Emit(bucket);
  }
  for (TextBatch& bucket : buckets_) {
    if (bucket.lines > 0 && !plan_.drop_remainder) return Emit(bucket);
  }
  return nullptr;
}

bool TextBatcher::Read() {
  while (reader_.Next()) {
    if (!MakeRecord(plan_, reader_, tokenizer_, record_)) continue;
    words_held_ += record_.size();
    return true;
  }
  return false;
}

bool TextBatcher::ReadShuffled() {
  std::vector<Records>& buffer = shuffle_buffer_;
  // A copy has no spare capacity, so no slot keeps the room of a long line.
  while (buffer.size() < plan_.shuffle_buffer_size && Read()) {
    buffer.push_back(record_);
  }
  if (buffer.empty()) return false;
  const uint64_t key = DeriveKey(reader_.key(), 1);
  const auto draw = [&](int64_t number) -> Records& {
    return buffer[Below(DeriveKey(key, number), buffer.size())];
  };
  // The buffer outgrows the cache, but the coming draws are known.
  __builtin_prefetch(&draw(draws_ + 4));
  __builtin_prefetch(draw(draws_ + 2).data());
  Records& drawn = draw(draws_++);
  record_.assign(drawn.begin(), drawn.end());
  drawn.swap(buffer.back());
  buffer.pop_back();
  return true;
}

size_t TextBatcher::BucketOfRecord() const {
  const std::vector<int64_t>& boundaries = plan_.bucket_boundaries;
  if (boundaries.empty()) return 0;
  int64_t longest = 0;
  const uint32_t* words = record_.data();
  for (const TextSide& side : plan_.sides) {
    const Tokens tokens(words, side);
    longest = std::max<int64_t>(longest, tokens.size());
    words = tokens.end();
  }
  return std::upper_bound(boundaries.begin(), boundaries.end(),
                          longest + plan_.add_bos + plan_.add_eos) -
         boundaries.begin();
}

const TextBatch* TextBatcher::Emit(TextBatch& bucket) {
  std::swap(emitted_, bucket);
  bucket.lines = 0;
  bucket.records.clear();
  words_held_ -= emitted_.records.size();
  return &emitted_;
}

TextSnapshot TextBatcher::Save() const {
  TextSnapshot snapshot;
  auto& [numbers, records] = snapshot;
  reader_.Save(numbers);
  numbers.push_back(draws_);
  numbers.push_back(shuffle_buffer_.size());
  records.reserve(words_held_);
  for (const Records& record : shuffle_buffer_) {
    records.insert(records.end(), record.begin(), record.end());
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
    return Records(first, words);
  };
  reader_.Restore(numbers);
  draws_ = numbers.Take();
  for (int64_t i = numbers.Take(0, plan_.shuffle_buffer_size); i > 0; --i) {
    shuffle_buffer_.push_back(take_records(1));
  }
  for (size_t i = 0; i < buckets_.size(); ++i) {
    buckets_[i].lines = numbers.Take(0, plan_.batch_sizes[i] - 1);
    buckets_[i].records = take_records(buckets_[i].lines);
  }
  ExpectOfSnapshot(numbers.done() && words == limit);
  words_held_ = snapshot.records.size();
}

}  // namespace tfdata_ext
