#ifndef TFDATA_EXT_KERNELS_CORE_BASE_RECYCLER_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_RECYCLER_H_

#include <array>
#include <cstddef>
#include <mutex>

namespace tfdata_ext {

// Keeps freed blocks for the next of a like size. Here one thread allocates and
// another frees, at which allocators are slow. They also give the pages back to
// the system, and faulting them in again can make an epoch three times as slow.
// Any thread may use it.
class Recycler {
 public:
  static constexpr size_t kAlignment = 64;
  static constexpr size_t kMaxBytes = 64 << 20;

  struct Options {
    // Of a block, within kMaxBytes.
    size_t min_bytes, max_bytes;
    size_t max_kept_bytes;
    // How far what is kept and in use may exceed the most that was in use.
    size_t slack_bytes;
    // Gives null if memory runs out.
    void* (*allocate)(size_t bytes);
    void (*free)(void* data, size_t bytes);
  };

  // What a block of so many bytes has room for: at most an eighth more, so that
  // padded batches of like widths share blocks.
  static size_t CapacityFor(size_t bytes);

  explicit Recycler(Options options) : options_(options) {}
  ~Recycler() { Clear(); }

  // Whether to take such a block from here. Never under a sanitizer, from which
  // it would hide that memory is freed.
  bool IsFor(size_t bytes) const;

  // Null if memory runs out.
  void* Take(size_t bytes);
  // `bytes` is any size of the block's capacity. It allocates nothing.
  void Give(void* data, size_t bytes);
  // Frees what is kept.
  void Clear();

  size_t kept_bytes() const;

 private:
  static constexpr size_t kSizeCount = 144;

  // Of a ring, whose head has the newest as `older` and the oldest as `newer`.
  struct Link {
    void Remove();
    void AddAsNewest(Link& head);

    Link* older = this;
    Link* newer = this;
  };
  // What a block holds while it is kept.
  struct Kept {
    Link of_all, of_size;
    size_t capacity;
  };

  void Remove(Kept* block);
  // Frees the oldest blocks, and unlocks before it does.
  void KeepAtMost(size_t bytes, std::unique_lock<std::mutex> lock);

  const Options options_;
  mutable std::mutex mutex_;
  Link all_;
  std::array<Link, kSizeCount> by_size_;
  size_t kept_bytes_ = 0, used_bytes_ = 0, most_used_bytes_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_RECYCLER_H_
