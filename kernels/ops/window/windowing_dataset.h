#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_WINDOWING_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_WINDOWING_DATASET_H_

// What the two window ops share: their four arguments.

#include <cstdint>

#include "kernels/core/base/random.h"
#include "kernels/core/window/window.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {

class WindowingDataset : public KernelDataset {
 public:
  explicit WindowingDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx),
        windowing_{Integer("size", 1), Integer("shift", 1),
                   Integer("stride", 1), Scalar<bool>("drop_remainder")} {
    Require(leaf_count() == upstream()->output_dtypes().size(),
            "output_types has ", leaf_count(), " entries, but the input has ",
            upstream()->output_dtypes().size(),
            " tensors in an element. Each leaf must be one tensor.");
    for (int64_t number : {windowing_.size, windowing_.shift, windowing_.stride,
                           int64_t{windowing_.drop_remainder}}) {
      AddToFingerprint(number);
    }
    for (tf::DataType dtype : upstream()->output_dtypes()) {
      AddToFingerprint(dtype);
    }
  }

  const Windowing& windowing() const { return windowing_; }
  size_t leaf_count() const { return output_dtypes().size(); }
  int64_t fingerprint() const { return fingerprint_; }

 protected:
  int64_t CardinalityInternal(
      tf::data::CardinalityOptions options) const override {
    // A negative count stands for infinite or unknown, and so it stays.
    const int64_t rows = upstream()->Cardinality(options);
    return rows < 0 ? rows : windowing_.Count(rows);
  }

  // Stored checkpoints hold the result: add the same in every release.
  void AddToFingerprint(uint64_t number) {
    fingerprint_ = DeriveKey(fingerprint_, number);
  }

 private:
  const Windowing windowing_;
  uint64_t fingerprint_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_WINDOWING_DATASET_H_
