#include "kernels/core/text/shuffle_buffer.h"

#include <algorithm>
#include <utility>

#include "kernels/core/base/random.h"

namespace tfdata_ext {

void ShuffleBuffer::Add(RecordView record) {
  if (spares_.empty()) spares_.resize(kClasses);
  const size_t size_class = ClassOf(record.size());
  Words words;
  if (size_class < kClasses && spares_[size_class].count > 0) {
    Spares& spares = spares_[size_class];
    words = std::move(spares.words[--spares.count]);
  } else {
    words.reset(new uint32_t[(size_class + 1) * kWordsPerClass]);
  }
  std::copy(record.begin, record.end, words.get());
  entries_.push_back({std::move(words), record.size()});
  is_draining_ = false;
}

size_t ShuffleBuffer::Draw(uint64_t epoch_key, int64_t number) {
  const auto bits = [&](uint64_t draw) -> uint64_t& {
    return coming_[draw % kDrawsAhead];
  };
  if (number != next_number_ || epoch_key != epoch_key_) {
    epoch_key_ = epoch_key;
    key_ = DeriveKey(epoch_key, 1);
    for (int64_t draw = number; draw < number + kDrawsAhead; ++draw) {
      bits(draw) = DeriveKey(key_, draw);
    }
  }
  next_number_ = number + 1;
  const size_t index = Below(bits(number), size());
  bits(number) = DeriveKey(key_, number + kDrawsAhead);

  // While the buffer drains, each draw finds it smaller by one.
  const auto entry_in = [&](int64_t draws) -> const Entry& {
    const size_t shrinkage = std::min<size_t>(is_draining_ * draws, size() - 1);
    return entries_[Below(bits(number + draws), size() - shrinkage)];
  };
  __builtin_prefetch(&entry_in(kDrawsAhead));
  const Entry& soon = entry_in(kDrawsAhead / 2);
  for (const size_t word : {size_t{0}, soon.size / 2, soon.size - 1}) {
    __builtin_prefetch(&soon.words[word]);
  }
  is_draining_ = true;
  return index;
}

void ShuffleBuffer::Remove(size_t index) noexcept {
  std::swap(entries_[index], entries_.back());
  Entry& removed = entries_.back();
  if (const size_t size_class = ClassOf(removed.size); size_class < kClasses) {
    Spares& spares = spares_[size_class];
    if (spares.count < spares.words.size()) {
      spares.words[spares.count++] = std::move(removed.words);
    }
  }
  entries_.pop_back();
}

}  // namespace tfdata_ext
