#ifndef TFDATA_EXT_KERNELS_ARROW_IO_REQUEST_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_REQUEST_H_

#include <any>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <utility>

#include "kernels/arrow/io/store.h"

namespace tfdata_ext {

// Something asked of a store. Each attempt runs on a thread that nobody joins,
// so dropping a request, or giving up on it, takes no time. An attempt that has
// not begun by then is never made.
class Request {
 public:
  // It must own all that it uses, and may run more than once.
  using Action = std::function<std::any(const StoreUrl&, Client&)>;

  // As `bytes`, for a listing, which may rightly take minutes.
  static constexpr int64_t kUntimed = -1;

  // Starts the first attempt. `bytes` is about how many it moves.
  Request(StoreUrl url, Action action, int64_t bytes = 0);

  // What the action returns. A passing fault is retried with back-off, until
  // the patience runs out or this thread's StopScope says to stop.
  template <typename T>
  T Wait() {
    return std::any_cast<T>(WaitForAny());
  }

 private:
  void Attempt();
  std::any WaitForAttempt();
  std::any WaitForAny();

  StoreUrl url_;
  Action action_;
  int64_t bytes_;
  std::future<std::any> attempt_;
  // Of the attempt, or the end of time while it is queued.
  std::shared_ptr<std::atomic<std::chrono::steady_clock::time_point>> start_;
};

// For how long a passing fault is retried. It may be infinite.
std::chrono::duration<double> Patience();
// The same for a local file, whose mount has done its own waiting.
std::chrono::duration<double> LocalPatience();

// For a process that exits: ends all waits, refuses further requests and drops
// the clients. Returns false if an attempt is still stuck in a client's code,
// which then must not be finalized.
bool CloseStores();

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_REQUEST_H_
