#ifndef TFDATA_EXT_KERNELS_CORE_BASE_WORKERS_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_WORKERS_H_

// Work that other threads may do ahead of the one that needs it.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tfdata_ext {

// Runs once, on whichever thread gets to it first. So no result depends on how
// many threads there are, and none at all are needed.
class Task {
 public:
  explicit Task(std::function<void()> work) : work_(std::move(work)) {}

  // Runs it unless another thread has begun to. It does not wait, or throw.
  void TryRun();
  // These return once it has run. Finish throws what it threw.
  void Wait();
  void Finish();
  bool is_done() const;

 private:
  std::function<void()> work_;
  mutable std::mutex mutex_;
  std::condition_variable done_;
  enum { kWaiting, kRunning, kDone } state_ = kWaiting;
  std::exception_ptr error_;
  // Passes the StopScope of a thread that waits on to the one that runs it.
  std::atomic<bool> is_unwanted_ = false;
};

// Threads that run tasks in order. They start as they are needed.
//
// Only the caller's pointer keeps a queued task, so dropping it cancels a task
// that has not begun. One that has begun must own, or be outlived by, all that
// it uses: destroying the Workers waits for it.
class Workers {
 public:
  ~Workers();

  // How many may run at once. With 0, tasks wait for their Finish.
  void set_limit(int limit);
  std::shared_ptr<Task> Add(std::function<void()> work);
  void Add(const std::shared_ptr<Task>& task);
  // As task.Finish(), but runs queued tasks while another thread has this one.
  void HelpUntil(Task& task);

 private:
  void Work();
  void StartThreadIfNeeded();
  // Null if there is none.
  std::shared_ptr<Task> TakeQueued();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::weak_ptr<Task>> queue_;
  int limit_ = 0;
  int running_ = 0;
  std::atomic<bool> is_stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_WORKERS_H_
