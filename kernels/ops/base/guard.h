#ifndef TFDATA_EXT_KERNELS_OPS_BASE_GUARD_H_
#define TFDATA_EXT_KERNELS_OPS_BASE_GUARD_H_

// The border between our exceptions and TensorFlow's statuses.

#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {

struct StatusException {
  absl::Status status;
};

inline void ThrowIfError(absl::Status status) {
  if (!status.ok()) throw StatusException{std::move(status)};
}

// The status for the exception being handled, with a message in valid UTF-8.
absl::Status CurrentExceptionStatus();

// Waits a moment if `status` is a passing fault, on which `ignore_errors` would
// otherwise spin.
absl::Status AfterPause(absl::Status status);

// Runs `action`, which returns a status or nothing, and lets no exception out.
template <typename Action>
absl::Status Guarded(Action&& action) {
  try {
    if constexpr (std::is_void_v<decltype(action())>) {
      action();
      return absl::OkStatus();
    } else {
      return action();
    }
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_BASE_GUARD_H_
