#include "kernels/arrow/io/request.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <system_error>
#include <thread>

#include "arrow/util/thread_pool.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/environment.h"
#include "kernels/arrow/io/store_fault.h"
#include "kernels/core/base/stop_scope.h"

namespace tfdata_ext {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr char kPatienceVariable[] = "TFDATA_EXT_RETRY_SECONDS";
// With a last attempt that times out, this stays within a minute.
constexpr Seconds kDefaultPatience{45};
// For what waiting is unlikely to mend.
constexpr Seconds kShortPatience{2};
constexpr Seconds kFirstPause{0.02}, kLongestPause{2}, kDeniedPause{0.1};
constexpr Seconds kLeastTimeout{10}, kMostTimeout{120};
constexpr Seconds kWaitAtExit{0.2}, kPauseAtExit{1};
constexpr double kSlowestBytesPerSecond = 256 << 10;
constexpr int kMaxThreads = 256;

std::atomic<bool> is_closed = false;
std::atomic<int> running_attempts = 0;

void ThrowIfClosed() {
  if (is_closed) throw Error(Error::kUnavailable, "The process is exiting.");
}

void ThrowIfUnwanted() {
  // Or each prefetch would spin on the fault while Python finalizes.
  for (const auto end = Clock::now() + kPauseAtExit;
       is_closed && !StopScope::IsStopped() && Clock::now() < end;) {
    std::this_thread::sleep_for(StopScope::kPollInterval);
  }
  StopScope::ThrowIfStopped();
  ThrowIfClosed();
}

// For a random part of `most`, so that readers do not all return at once.
void Pause(Seconds most) {
  thread_local std::minstd_rand random(std::random_device{}());
  const auto end =
      Clock::now() + most * std::uniform_real_distribution(0.5, 1.0)(random);
  do {
    ThrowIfUnwanted();
    std::this_thread::sleep_for(
        std::min<Seconds>(StopScope::kPollInterval, end - Clock::now()));
  } while (Clock::now() < end);
}

std::any Run(const StoreUrl& url, const Request::Action& action) {
  struct Running {
    Running() { ++running_attempts; }
    ~Running() { --running_attempts; }
  } running;
  ThrowIfClosed();
  try {
    return action(url, *Store::Of(url).Connect(url));
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw OutOfMemoryError();
  } catch (const std::exception& exception) {
    // Azure's client throws some of its faults past Arrow.
    throw StoreFault(url, arrow::Status::IOError(exception.what()));
  }
}

Seconds PatienceOr(Seconds usual) {
  const std::string text = Variable(kPatienceVariable);
  if (text.empty()) return usual;
  char* end;
  const double seconds = std::strtod(text.c_str(), &end);
  Require(!*end && seconds >= 0, kPatienceVariable,
          " must be a number of seconds, got \"", text, "\".");
  return Seconds(seconds);
}

}  // namespace

Seconds Patience() { return PatienceOr(kDefaultPatience); }

Seconds LocalPatience() { return PatienceOr(kShortPatience); }

Request::Request(StoreUrl url, Action action, int64_t bytes)
    : url_(std::move(url)), action_(std::move(action)), bytes_(bytes) {
  Attempt();
}

void Request::Attempt() {
  static const auto* const threads = new std::shared_ptr(
      Unwrap(arrow::internal::ThreadPool::Make(kMaxThreads)));
  start_ = std::make_shared<std::atomic<Clock::time_point>>(
      Clock::time_point::max());
  std::packaged_task<std::any()> task(
      [url = url_, action = action_, wanted = std::weak_ptr(start_)] {
        const auto start = wanted.lock();
        if (!start) return std::any();
        *start = Clock::now();
        return Run(url, action);
      });
  attempt_ = task.get_future();
  try {
    Check((*threads)->Spawn(std::move(task)));
  } catch (const std::system_error&) {
    throw Error(Error::kResourceExhausted, "no thread can be started for it")
        .At(url_.text)
        .Advise("Free some memory or raise `ulimit -u`, and read on.");
  }
}

std::any Request::WaitForAttempt() {
  const Seconds timeout =
      std::clamp(Patience() / 4, kLeastTimeout, kMostTimeout) +
      Seconds(bytes_ / kSlowestBytesPerSecond);
  while (attempt_.wait_for(StopScope::kPollInterval) !=
         std::future_status::ready) {
    ThrowIfUnwanted();
    // S3's client gives up by itself after three seconds without a byte. The
    // others would take minutes.
    if (url_.kind != StoreUrl::kS3 && bytes_ != kUntimed &&
        Clock::now() - start_->load() > timeout)
      throw StoreFault(url_,
                       arrow::Status::IOError("the connection timed out"));
  }
  return attempt_.get();
}

std::any Request::WaitForAny() {
  Store& store = Store::Of(url_);
  const auto start = Clock::now();
  bool was_denied = false;
  for (Seconds pause = kFirstPause;;
       pause = std::min(2 * pause, kLongestPause)) {
    try {
      std::any result = WaitForAttempt();
      store.has_answered = true;
      return result;
    } catch (const Error& fault) {
      if (!fault.is_passing()) throw;
      if (fault.code() == Error::kPermissionDenied) {
        // One more attempt, with whatever credentials there are now.
        if (std::exchange(was_denied, true)) throw;
        store.Disconnect();
        Pause(kDeniedPause);
      } else {
        const bool is_hopeless = fault.code() == Error::kResourceExhausted ||
                                 (DoubtsEndpoint(fault) && !store.has_answered);
        const Seconds left =
            (is_hopeless ? std::min(kShortPatience, Patience()) : Patience()) -
            (Clock::now() - start);
        if (left.count() <= 0) throw;
        Pause(std::min(pause, left));
      }
    }
    Attempt();
  }
}

bool CloseStores() {
  is_closed = true;
  const auto end = Clock::now() + kWaitAtExit;
  while (running_attempts > 0 && Clock::now() < end)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (running_attempts == 0) {
    Store::DisconnectAll();
    return true;
  }
  // The libraries' static destructors would wait for the attempt, or crash it.
  // Handlers run in reverse order, so this one comes first.
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
  return false;
}

}  // namespace tfdata_ext
