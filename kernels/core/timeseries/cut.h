#ifndef TFDATA_EXT_KERNELS_CORE_TIMESERIES_CUT_H_
#define TFDATA_EXT_KERNELS_CORE_TIMESERIES_CUT_H_

// Copies the rows of windows out of a column.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/core/base/limits.h"

namespace tfdata_ext {

// Rows before `series_start` are padding, and are never read.
struct SeriesWindow {
  int64_t start;
  int64_t series_start;
};

// The rows `offset + j * stride` for `j < count`, from a window's start.
struct Cut {
  int64_t offset;
  int64_t count;
  int64_t stride;

  // The rows of a cut that lie within the series.
  struct Rows {
    int64_t first;
    int64_t count;
  };

  Rows Within(const SeriesWindow& window) const {
    const int64_t first = window.start + offset;
    if (first >= window.series_start) return {first, count};
    const int64_t behind = window.series_start - first;
    const int64_t padded =
        stride == 1 ? behind : DivideRoundingUp(behind, stride);
    if (padded >= count) return {0, 0};
    return {first + padded * stride, count - padded};
  }
};

// Asks for the start of the cut of `windows[index]`, if there is one. The
// processor fetches the rest by itself. A row is `width` units.
template <typename Unit>
inline __attribute__((always_inline)) void PrefetchCut(
    const Unit* column, int64_t width, const Cut& cut,
    const std::vector<SeriesWindow>& windows, size_t index) {
  if (index >= windows.size()) return;
  const Cut::Rows rows = cut.Within(windows[index]);
  const auto* data = reinterpret_cast<const char*>(column + rows.first * width);
  const int64_t bytes =
      std::min<int64_t>(rows.count * width * sizeof(Unit), 512);
  for (int64_t byte = 0; byte < bytes; byte += 64)
    __builtin_prefetch(data + byte);
  if (bytes > 0) __builtin_prefetch(data + bytes - 1);
}

// How many windows ahead to prefetch, so that about 4 KiB are on their way.
inline size_t PrefetchDistance(int64_t window_bytes) {
  return std::clamp<int64_t>(4096 / std::max<int64_t>(window_bytes, 1), 2, 16);
}

// Writes `cut.count` rows for each window, with Unit() for padding.
template <typename Unit>
void CopyCuts(const Unit* column, int64_t width, const Cut& cut,
              const std::vector<SeriesWindow>& windows, Unit* out) {
  const size_t ahead = PrefetchDistance(cut.count * width * sizeof(Unit));
  const int64_t stride = cut.stride;
  for (size_t i = 0; i < windows.size(); ++i) {
    PrefetchCut(column, width, cut, windows, i + ahead);
    const auto [first, count] = cut.Within(windows[i]);
    if (count < cut.count)
      out = std::fill_n(out, (cut.count - count) * width, Unit());
    const Unit* rows = column + first * width;
    if (width == 1 && (stride > 1 || count == 1)) {
      for (int64_t j = 0; j < count; ++j) *out++ = rows[j * stride];
    } else if (stride == 1) {
      out = std::copy_n(rows, count * width, out);
    } else {
      for (int64_t j = 0; j < count; ++j)
        out = std::copy_n(rows + j * stride * width, width, out);
    }
  }
}

// Writes `row` over each row of padding that `CopyCuts` has written.
inline void PadCuts(std::string_view row, const Cut& cut,
                    const std::vector<SeriesWindow>& windows, char* out) {
  for (const SeriesWindow& window : windows) {
    const int64_t within = cut.Within(window).count;
    for (int64_t j = within; j < cut.count; ++j)
      out = std::copy(row.begin(), row.end(), out);
    out += within * row.size();
  }
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TIMESERIES_CUT_H_
