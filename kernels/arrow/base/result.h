#ifndef TFDATA_EXT_KERNELS_ARROW_BASE_RESULT_H_
#define TFDATA_EXT_KERNELS_ARROW_BASE_RESULT_H_

#include <utility>

#include "arrow/result.h"
#include "arrow/status.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {

// What Arrow cannot read is damage. The caller adds the file's name.
inline void Check(const arrow::Status& status) {
  if (!status.ok()) throw Error(Error::kDataLoss, status.message());
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_BASE_RESULT_H_
