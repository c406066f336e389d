#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_MOMENTS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_MOMENTS_H_

#include <cstdint>

namespace tfdata_ext {

// Of the finite values so far. Python's Moments has the same fields.
struct Moments {
  // Large values that are close keep their digits, and equal ones have no
  // deviation at all.
  void Add(const double* values, int64_t size);

  double count = 0;
  double mean = 0;
  // The sum of the squared distances from the mean.
  double squares = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_MOMENTS_H_
