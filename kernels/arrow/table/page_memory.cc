#include "kernels/arrow/table/page_memory.h"

#include <algorithm>

#include "arrow/buffer.h"

namespace tfdata_ext {
namespace {

int64_t SizeOf(const HeldBytes& held) {
  int64_t bytes = 0;
  for (const auto& [offset, part] : held) bytes += part->size();
  return bytes;
}

}  // namespace

std::optional<PageStart> PageStarts::Find(const ChunkKey& chunk,
                                          int64_t row) const {
  std::lock_guard lock(mutex_);
  const auto found = starts_.find(chunk);
  if (found == starts_.end()) return std::nullopt;
  const auto after =
      std::ranges::upper_bound(found->second, row, {}, &PageStart::rows);
  if (after == found->second.begin()) return std::nullopt;
  return after[-1];
}

std::optional<PageStart> PageStarts::FindFrom(const ChunkKey& chunk,
                                              int64_t row) const {
  std::lock_guard lock(mutex_);
  const auto found = starts_.find(chunk);
  if (found == starts_.end()) return std::nullopt;
  const auto first =
      std::ranges::lower_bound(found->second, row, {}, &PageStart::rows);
  if (first == found->second.end()) return std::nullopt;
  return *first;
}

void PageStarts::Add(const ChunkKey& chunk,
                     const std::vector<PageStart>& starts) {
  std::lock_guard lock(mutex_);
  std::vector<PageStart>& known = starts_[chunk];
  for (const PageStart& start : starts) {
    if (known.empty() || start.rows > known.back().rows) known.push_back(start);
  }
}

bool FetchedAhead::HasRoom(int64_t bytes, bool is_dictionary) const {
  std::lock_guard lock(mutex_);
  return bytes_ + bytes <= (is_dictionary ? capacity_ / 3 * 2 : capacity_);
}

void FetchedAhead::Put(const ChunkKey& chunk, int64_t row, HeldBytes bytes) {
  std::lock_guard lock(mutex_);
  HeldBytes& held = held_[{chunk, row}];
  bytes_ += SizeOf(bytes) - SizeOf(held);
  held = std::move(bytes);
}

HeldBytes FetchedAhead::Take(const ChunkKey& chunk, int64_t row) {
  std::lock_guard lock(mutex_);
  auto entry = held_.extract({chunk, row});
  if (!entry) return {};
  bytes_ -= SizeOf(entry.mapped());
  return std::move(entry.mapped());
}

}  // namespace tfdata_ext
