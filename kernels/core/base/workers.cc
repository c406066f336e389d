#include "kernels/core/base/workers.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "kernels/core/base/stop_scope.h"

namespace tfdata_ext {

void Task::TryRun() {
  if (std::lock_guard lock(mutex_); state_ == kWaiting) {
    state_ = kRunning;
  } else {
    return;
  }
  try {
    const StopScope stop([this] { return is_unwanted_.load(); });
    std::exchange(work_, nullptr)();
  } catch (...) {
    error_ = std::current_exception();
  }
  std::lock_guard lock(mutex_);
  state_ = kDone;
  done_.notify_all();
}

void Task::Wait() {
  TryRun();
  std::unique_lock lock(mutex_);
  while (!done_.wait_for(lock, StopScope::kPollInterval,
                         [&] { return state_ == kDone; })) {
    if (StopScope::IsStopped()) is_unwanted_ = true;
  }
}

void Task::Finish() {
  Wait();
  if (error_) std::rethrow_exception(error_);
}

bool Task::is_done() const {
  std::lock_guard lock(mutex_);
  return state_ == kDone;
}

Workers::~Workers() {
  {
    std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::set_limit(int limit) {
  std::lock_guard lock(mutex_);
  if (std::exchange(limit_, limit) >= limit) return;
  StartThreadIfNeeded();
  changed_.notify_all();
}

std::shared_ptr<Task> Workers::Add(std::function<void()> work) {
  auto task = std::make_shared<Task>(std::move(work));
  Add(task);
  return task;
}

void Workers::Add(const std::shared_ptr<Task>& task) {
  {
    std::lock_guard lock(mutex_);
    if (is_stopped_) return;
    while (!queue_.empty() && queue_.front().expired()) queue_.pop_front();
    queue_.push_back(task);
    StartThreadIfNeeded();
  }
  changed_.notify_one();
}

void Workers::HelpUntil(Task& task) {
  task.TryRun();
  while (!task.is_done()) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Task> other = is_stopped_ ? nullptr : TakeQueued();
    lock.unlock();
    if (!other) break;
    other->TryRun();
  }
  task.Finish();
}

void Workers::StartThreadIfNeeded() {
  try {
    while (threads_.size() <
           std::min<size_t>(limit_, running_ + queue_.size())) {
      threads_.emplace_back([this] { Work(); });
      pthread_setname_np(threads_.back().native_handle(), "tfdata_ext");
    }
  } catch (const std::exception&) {
    // The system has no thread to spare, and Finish needs none.
  }
}

std::shared_ptr<Task> Workers::TakeQueued() {
  std::shared_ptr<Task> task;
  for (; !task && !queue_.empty(); queue_.pop_front())
    task = queue_.front().lock();
  return task;
}

void Workers::Work() {
  const StopScope stop([this] { return is_stopped_.load(); });
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] {
      return is_stopped_ || (!queue_.empty() && running_ < limit_);
    });
    if (is_stopped_) return;
    std::shared_ptr<Task> task = TakeQueued();
    if (!task) continue;
    ++running_;
    lock.unlock();
    std::exchange(task, nullptr)->TryRun();
    lock.lock();
    --running_;
  }
}

}  // namespace tfdata_ext
