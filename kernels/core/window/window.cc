#include "kernels/core/window/window.h"

#include <utility>

namespace tfdata_ext {

int64_t Windowing::Span() const {
  return SaturatingAdd(SaturatingMultiply(size - 1, stride), 1);
}

int64_t Windowing::Count(int64_t rows) const {
  return drop_remainder ? CountWhole(rows) : DivideRoundingUp(rows, shift);
}

int64_t Windowing::CountWhole(int64_t rows) const {
  // Not Span(), which is one too few where it saturates.
  const int64_t last = SaturatingMultiply(size - 1, stride);
  return rows <= last ? 0 : (rows - 1 - last) / shift + 1;
}

int64_t Windowing::Length(int64_t rows) const {
  return std::min(size, DivideRoundingUp(rows, stride));
}

WindowQueue::WindowQueue(const Windowing& windowing)
    : stored_(windowing), shift_(windowing.shift) {
  stored_.shift = std::min(shift_, windowing.Span());
}

void WindowQueue::EndRun() {
  const int64_t windows = stored_.Count(stop_ - start_);
  if (windows > 0) {
    ended_.push_back({start_, stop_});
    ended_windows_ += windows;
    start_ = stop_;
  } else {
    stop_ = start_;
  }
  phase_ = 0;
}

WindowQueue::Window WindowQueue::At(int64_t index) const {
  for (const Run& run : ended_) {
    const int64_t windows = stored_.Count(run.stop - run.start);
    if (index < windows) {
      const int64_t start = run.start + index * stored_.shift;
      return {start, stored_.Length(run.stop - start)};
    }
    index -= windows;
  }
  return {start_ + index * stored_.shift, stored_.size};
}

WindowQueue::Window WindowQueue::Pop() {
  const Window window = At(0);
  if (ended_.empty()) {
    start_ += stored_.shift;
    return window;
  }
  Run& run = ended_.front();
  if (stored_.Count(run.stop - run.start) == 1) {
    ended_.pop_front();
  } else {
    run.start += stored_.shift;
  }
  --ended_windows_;
  return window;
}

std::vector<int64_t> WindowQueue::Save() const {
  const int64_t first = first_row();
  std::vector<int64_t> state;
  for (const Run& run : ended_) {
    state.insert(state.end(), {run.start - first, run.stop - first});
  }
  state.insert(state.end(), {start_ - first, stop_ - first, phase_});
  return state;
}

bool WindowQueue::Restore(const std::vector<int64_t>& state) {
  const size_t n = state.size();
  if (n < 3 || n % 2 == 0 || state[0] != 0 ||
      !std::is_sorted(state.begin(), state.end() - 1) || state.back() < 0 ||
      state.back() >= shift_) {
    return false;
  }
  std::deque<Run> ended;
  int64_t ended_windows = 0;
  for (size_t i = 0; i + 3 < n; i += 2) {
    const int64_t windows = stored_.Count(state[i + 1] - state[i]);
    if (windows == 0) return false;
    ended.push_back({state[i], state[i + 1]});
    ended_windows += windows;
  }
  ended_ = std::move(ended);
  ended_windows_ = ended_windows;
  start_ = state[n - 3];
  stop_ = state[n - 2];
  phase_ = state[n - 1];
  return true;
}

}  // namespace tfdata_ext
