#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_SHUFFLE_BUFFER_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_SHUFFLE_BUFFER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/core/text/text_record.h"

namespace tfdata_ext {

// Records that are drawn at random. A drawn one's place goes to the last one.
// The order for a seed, and so stored checkpoints, depend on that.
class ShuffleBuffer {
 public:
  size_t size() const { return entries_.size(); }
  RecordView operator[](size_t index) const {
    const Entry& entry = entries_[index];
    return {entry.words.get(), entry.words.get() + entry.size};
  }

  // If it throws, nothing has changed.
  void Add(RecordView record);
  // The index that the `number`-th draw of an epoch takes.
  size_t Draw(uint64_t epoch_key, int64_t number);
  void Remove(size_t index) noexcept;

 private:
  using Words = std::unique_ptr<uint32_t[]>;
  struct Entry {
    Words words;
    size_t size;
  };

  // A removed record's memory is kept for the next of about its size, since
  // malloc would touch its neighbours, which are not in the cache.
  static constexpr size_t kWordsPerClass = 4;
  static constexpr size_t kClasses = 64;
  struct Spares {
    size_t count = 0;
    std::array<Words, 32> words;
  };
  static size_t ClassOf(size_t size) { return (size - 1) / kWordsPerClass; }

  // The buffer outgrows the cache, but the coming draws are known.
  static constexpr int64_t kDrawsAhead = 16;

  std::vector<Entry> entries_;
  std::vector<Spares> spares_;
  bool is_draining_ = false;  // Nothing was added since the last draw.
  uint64_t epoch_key_ = 0;
  uint64_t key_ = 0;
  int64_t next_number_ = -1;
  std::array<uint64_t, kDrawsAhead> coming_;  // Their random bits, as a ring.
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_SHUFFLE_BUFFER_H_
