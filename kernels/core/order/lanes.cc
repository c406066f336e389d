#include "kernels/core/order/lanes.h"

#include <algorithm>

#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

// A tiny buffer, or a footer that claims any size, must not make a run of each
// item.
constexpr int64_t kMaxWindowsPerLane = 1 << 16;

template <typename Visit>
void ForEachPiece(const Segments& segments, Span items, Visit visit) {
  for (int64_t segment = FindInterval(segments.bounds, items.begin);
       items.size() > 0; ++segment) {
    const int64_t end = std::min(items.end, segments.bounds[segment + 1]);
    visit(end - items.begin, segments.item_bytes[segment]);
    items.begin = end;
  }
}

}  // namespace

Runs::Runs(const Segments& segments, const Lanes& lanes, int64_t buffer_bytes) {
  if (!lanes.is_released()) {
    for (int64_t lane = 0; lane < lanes.owned; ++lane) {
      AddLane(segments, {lanes.Bound(lane), lanes.Bound(lane + 1)},
              buffer_bytes / lanes.count);
    }
    return;
  }
  bounds = segments.bounds;
  for (const int64_t own : segments.bytes) {
    bytes.push_back(std::max<int64_t>(own, 1));
    piece_starts.push_back(bytes.size());
  }
  lane_starts.push_back(segments.size());
  window_bytes.push_back(buffer_bytes);
}

void Runs::AddLane(const Segments& segments, Span items, int64_t window) {
  int64_t lane_bytes = 0;
  ForEachPiece(segments, items, [&](int64_t count, int64_t each) {
    lane_bytes = SaturatingAdd(lane_bytes, SaturatingMultiply(count, each));
  });
  window = std::max(window, lane_bytes / kMaxWindowsPerLane);
  ForEachPiece(segments, items, [&](int64_t count, int64_t each) {
    const int64_t longest = each ? std::max<int64_t>(window / each, 1) : count;
    const int64_t runs =
        std::min(DivideRoundingUp(count, longest), kMaxWindowsPerLane);
    for (int64_t left = runs; left > 0; --left) {
      const int64_t size = count / left;
      bounds.push_back(bounds.back() + size);
      bytes.push_back(SaturatingMultiply(size, each));
      count -= size;
    }
    piece_starts.push_back(bytes.size());
  });
  lane_starts.push_back(piece_starts.size() - 1);
  window_bytes.push_back(window);
}

}  // namespace tfdata_ext
