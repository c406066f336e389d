#include "kernels/core/table/moments.h"

#include <algorithm>
#include <cmath>

namespace tfdata_ext {
namespace {

// A piece stays in the cache for its passes.
constexpr int64_t kPiece = 1024;

// In several sums, whose additions do not wait for each other.
template <typename Term>
double Sum(const double* values, int64_t count, Term term) {
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int j = 0; j < 4; ++j) sums[j] += term(values[i + j]);
  }
  for (; i < count; ++i) sums[0] += term(values[i]);
  return sums[0] + sums[1] + sums[2] + sums[3];
}

}  // namespace

void Moments::Add(const double* values, int64_t size) {
  double finite[kPiece];
  for (int64_t start = 0; start < size; start += kPiece) {
    int64_t kept = 0;
    for (int64_t i = start; i < std::min(start + kPiece, size); ++i) {
      finite[kept] = values[i];
      kept += std::isfinite(values[i]);
    }
    if (kept == 0) continue;
    const double first = finite[0];
    const double offset =
        Sum(finite, kept, [=](double value) { return value - first; }) / kept;
    squares += Sum(finite, kept, [=](double value) {
      return (value - first - offset) * (value - first - offset);
    });
    const double step = first - mean + offset, share = kept / (count + kept);
    squares += count * share * step * step;
    mean += step * share;
    count += kept;
  }
}

}  // namespace tfdata_ext
