#include "kernels/ops/base/guard.h"

#include <new>

#include "kernels/arrow/base/printable.h"

namespace tfdata_ext {
namespace {

absl::StatusCode StatusCodeOf(Error::Code code) {
  switch (code) {
    case Error::kInvalidArgument:
      return absl::StatusCode::kInvalidArgument;
    case Error::kDataLoss:
      return absl::StatusCode::kDataLoss;
    case Error::kNotFound:
      return absl::StatusCode::kNotFound;
    case Error::kFailedPrecondition:
      return absl::StatusCode::kFailedPrecondition;
    case Error::kResourceExhausted:
      return absl::StatusCode::kResourceExhausted;
  }
  return absl::StatusCode::kInternal;
}

}  // namespace

absl::Status CurrentExceptionStatus() {
  try {
    throw;
  } catch (const StatusException& exception) {
    return exception.status;
  } catch (const Error& error) {
    return absl::Status(StatusCodeOf(error.code()), Printable(error.what()));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        "Out of memory. Use a smaller batch_size or shuffle buffer.");
  } catch (const std::exception& exception) {
    return absl::InternalError(Printable(exception.what()));
  } catch (...) {
    return absl::InternalError("Unknown C++ exception.");
  }
}

}  // namespace tfdata_ext
