#ifndef TFDATA_EXT_KERNELS_ARROW_BASE_RESULT_H_
#define TFDATA_EXT_KERNELS_ARROW_BASE_RESULT_H_

// The border between Arrow's statuses and our exceptions.

#include <utility>

#include "arrow/result.h"
#include "arrow/status.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {

// What Arrow cannot read is damage, unless the status says otherwise. The
// caller adds the file's name.
Error ErrorOf(const arrow::Status& status);
// The same for the exception being handled, such as one of Parquet's.
Error CurrentError();
// A status that carries `error` through Arrow's code, for the two above.
arrow::Status StatusCarrying(const Error& error);

inline void Check(const arrow::Status& status) {
  if (!status.ok()) throw ErrorOf(status);
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_BASE_RESULT_H_
