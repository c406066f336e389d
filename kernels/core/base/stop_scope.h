#ifndef TFDATA_EXT_KERNELS_CORE_BASE_STOP_SCOPE_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_STOP_SCOPE_H_

#include <chrono>
#include <functional>
#include <utility>

#include "kernels/core/base/error.h"

namespace tfdata_ext {

// Tells the long waits of this thread, such as for an object store, when nobody
// wants their result any more. Scopes nest.
class StopScope {
 public:
  // How often a wait should look.
  static constexpr std::chrono::milliseconds kPollInterval{20};

  explicit StopScope(std::function<bool()> is_stopped)
      : is_stopped_(std::move(is_stopped)),
        outer_(std::exchange(innermost_, this)) {}
  StopScope(const StopScope&) = delete;
  ~StopScope() { innermost_ = outer_; }

  static bool IsStopped() {
    const StopScope* scope = innermost_;
    while (scope && !scope->is_stopped_()) scope = scope->outer_;
    return scope;
  }

  // The fault is a passing one, so that an iterator stays where it is.
  static void ThrowIfStopped() {
    if (IsStopped())
      throw Error(Error::kUnavailable, "The read was cancelled.");
  }

 private:
  static inline thread_local const StopScope* innermost_ = nullptr;
  const std::function<bool()> is_stopped_;
  const StopScope* const outer_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_STOP_SCOPE_H_
