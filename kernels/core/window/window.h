#ifndef TFDATA_EXT_KERNELS_CORE_WINDOW_WINDOW_H_
#define TFDATA_EXT_KERNELS_CORE_WINDOW_WINDOW_H_

// Which rows make which windows. Nothing here overflows, for any arguments.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {

// Window k holds the rows k * shift + j * stride, for j < size. The three
// numbers are positive.
struct Windowing {
  int64_t size;
  int64_t shift;
  int64_t stride;
  bool drop_remainder;

  // The rows from a whole window's first to its last, or kInt64Max if more.
  int64_t Span() const;
  // The windows over `rows` rows.
  int64_t Count(int64_t rows) const;
  int64_t CountWhole(int64_t rows) const;
  // The rows in a window that starts `rows` rows before the end.
  int64_t Length(int64_t rows) const;
};

// The windows that are ready in a stream of rows. The stream is made of runs,
// and no window crosses from one run into the next.
//
// The caller stores the rows, numbered in the order in which it is told to keep
// them. Rows that fall between two windows get no number.
class WindowQueue {
 public:
  struct Window {
    int64_t start;
    int64_t length;
  };

  explicit WindowQueue(const Windowing& windowing);

  // Takes in `count` rows, and calls keep(first, count) for each stretch of
  // them that the caller must store.
  template <typename Keep>
  void Add(int64_t count, Keep keep) {
    Require(count <= kInt64Max - stop_, "The input has 2**63 rows or more.");
    if (shift_ == stored_.shift) {
      if (count > 0) keep(0, count);
      stop_ += count;
      return;
    }
    for (int64_t first = 0; first < count;) {
      const bool in_window = phase_ < stored_.shift;
      const int64_t rows = std::min(
          count - first, (in_window ? stored_.shift : shift_) - phase_);
      if (in_window) {
        keep(first, rows);
        stop_ += rows;
      }
      first += rows;
      phase_ = (phase_ + rows) % shift_;
    }
  }

  // Makes the run's short windows ready, unless they are to be dropped. The
  // next row starts a window.
  void EndRun();

  int64_t ready() const {
    return ended_windows_ + stored_.CountWhole(stop_ - start_);
  }
  // Both only when the window is ready. The next one has the index 0.
  Window At(int64_t index) const;
  Window Pop();

  // The caller may forget every row outside [first_row, stop_row).
  int64_t first_row() const {
    return ended_.empty() ? start_ : ended_.front().start;
  }
  int64_t stop_row() const { return stop_; }

  // The state, with the rows numbered from 0 again.
  std::vector<int64_t> Save() const;
  // False, with nothing changed, for numbers that are no state.
  bool Restore(const std::vector<int64_t>& state);

 private:
  struct Run {
    int64_t start;  // Of its next window.
    int64_t stop;
  };

  Windowing stored_;  // Over the stored rows: it shifts by at most a span.
  int64_t shift_;
  int64_t phase_ = 0;  // The run's rows so far, modulo a shift that has gaps.
  std::deque<Run> ended_;  // Each has a window left.
  int64_t ended_windows_ = 0;
  int64_t start_ = 0;  // Of the open run's next window.
  int64_t stop_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_WINDOW_WINDOW_H_
