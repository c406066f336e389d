#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_LOOK_AHEAD_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_LOOK_AHEAD_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/core/base/workers.h"
#include "kernels/core/order/span.h"

namespace tfdata_ext {

// Makes the coming elements on several threads, and hands them over in order.
//
// An element is a function of its positions in the epoch. Anything else, such
// as damage that moves later batches, is left to the caller: a job then stops
// short, and all that was made after it is dropped.
template <typename Element>
class LookAhead {
 public:
  // Gives an element for each `step` of the positions, or for the first few.
  using Job = std::function<std::vector<Element>(Span positions)>;

  struct Limits {
    int64_t elements_per_job;
    int64_t jobs;
  };

  LookAhead(Workers* workers, int64_t step) : workers_(workers), step_(step) {}

  // The next element, if it has been made and its job has been waited for.
  std::optional<Element> TakeReady() {
    if (next_ == ready_.size()) return std::nullopt;
    return std::move(ready_[next_++]);
  }

  // For when none is ready: the element at `positions.begin`, or nothing if the
  // caller must make it. Jobs stay within `positions`.
  std::optional<Element> Take(Span positions, Limits limits, const Job& job) {
    if (!is_short_) Schedule(positions, limits, job);
    ready_.clear();
    next_ = 0;
    if (!is_short_ && !jobs_.empty()) {
      const Scheduled first = std::move(jobs_.front());
      jobs_.pop_front();
      workers_->HelpUntil(*first.task);
      ready_ = std::move(*first.elements);
      is_short_ = ready_.size() < first.count;
    }
    if (ready_.empty()) Clear();
    return TakeReady();
  }

  // For when the caller has moved by itself.
  void Clear() {
    jobs_.clear();
    ready_.clear();
    next_ = 0;
    is_short_ = false;
    job_size_ = 1;
  }

 private:
  struct Scheduled {
    size_t count;
    std::shared_ptr<std::vector<Element>> elements;
    std::shared_ptr<Task> task;
  };

  void Schedule(Span positions, Limits limits, const Job& job) {
    if (jobs_.empty()) end_ = positions.begin;
    while (jobs_.size() < limits.jobs && positions.end - end_ >= step_) {
      const int64_t count = std::min(
          {job_size_, limits.elements_per_job, (positions.end - end_) / step_});
      const Span own = {end_, end_ + count * step_};
      auto elements = std::make_shared<std::vector<Element>>();
      jobs_.push_back({static_cast<size_t>(count), elements,
                       workers_->Add([=] { *elements = job(own); })});
      end_ = own.end;
      // From small, so that a reader of a few elements pays for few more.
      job_size_ = std::min(job_size_, limits.elements_per_job) * 2;
    }
  }

  Workers* const workers_;
  const int64_t step_;
  std::deque<Scheduled> jobs_;
  int64_t end_ = 0;  // Of the last job.
  int64_t job_size_ = 1;
  std::vector<Element> ready_;
  size_t next_ = 0;
  bool is_short_ = false;  // Of the job that `ready_` came from.
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_LOOK_AHEAD_H_
