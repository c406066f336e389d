#include "kernels/arrow/io/read_ahead.h"

#include <algorithm>

namespace tfdata_ext {
namespace {

constexpr int64_t kMinPartBytes = 256 << 10, kMaxPartBytes = 2 << 20;
constexpr int64_t kMaxAheadBytes = 12 << 20;
// What is ahead, as a multiple of what has been read. It bounds what is fetched
// in vain.
constexpr int64_t kGrowth = 4;

}  // namespace

std::string_view ReadAhead::From(int64_t offset) {
  if (offset >= object_->size()) return {};
  if (!current_ || offset < current_offset_ ||
      offset >= current_offset_ + current_->size()) {
    MoveTo(offset);
  }
  return std::string_view(*current_).substr(offset - current_offset_);
}

void ReadAhead::MoveTo(int64_t offset) {
  while (!ahead_.empty() && ahead_.front().end <= offset) ahead_.pop_front();
  if (!ahead_.empty() && ahead_.front().offset > offset) ahead_.clear();
  const bool goes_on =
      current_ && offset >= current_offset_ &&
      offset < current_offset_ + current_->size() + kMaxPartBytes;
  if (ahead_.empty() && !goes_on) run_start_ = offset;

  const int64_t run = offset - run_start_;
  const int64_t horizon = std::min(
      object_->size(), offset + std::clamp(kGrowth * run, {1}, kMaxAheadBytes));
  const int64_t step = std::clamp(run, kMinPartBytes, kMaxPartBytes);
  for (int64_t at = ahead_.empty() ? offset : ahead_.back().end; at < horizon;
       at += step) {
    const int64_t end = std::min(at + step, object_->size());
    ahead_.push_back({at, end, object_->FetchLater({at, end - at})});
  }
  // Taken out first: a request that has thrown cannot be waited for again.
  Part part = std::move(ahead_.front());
  ahead_.pop_front();
  current_ = part.request.Wait<StoredObject::Bytes>();
  current_offset_ = part.offset;
}

}  // namespace tfdata_ext
