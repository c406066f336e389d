#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_MOMENTS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_MOMENTS_H_

#include <cstdint>

namespace tfdata_ext {

// Of the finite values so far. Python's Moments has a row of these fields.
struct Moments {
  // Large values that are close keep their digits, and equal ones have no
  // deviation at all. With `takes_log` the moments are of their SignedLog.
  void Add(const double* values, int64_t size, int64_t stride, bool takes_log);

  // 0 for values that differ only by rounding.
  double Deviation(bool takes_log) const;

  double count = 0;
  double mean = 0;
  // The sum of the squared distances from the mean.
  double squares = 0;
  // The least LastDigit, or 0 before the first value.
  double finest = 0;
};

// Adds rows of `width` values, each to the Moments of its position.
void AddByPosition(const double* values, int64_t rows, int64_t width,
                   bool takes_log, Moments* moments);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_MOMENTS_H_
