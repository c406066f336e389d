#include "kernels/core/table/moments.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/base/reals.h"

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

void Moments::Add(const double* values, int64_t size, int64_t stride,
                  bool takes_log) {
  double finite[kPiece];
  for (int64_t start = 0; start < size; start += kPiece) {
    int64_t kept = 0;
    for (int64_t i = start; i < std::min(start + kPiece, size); ++i) {
      finite[kept] = values[i * stride];
      kept += std::isfinite(values[i * stride]);
    }
    if (kept == 0) continue;
    if (count == 0) finest = LastDigit(0);
    for (int64_t i = 0; i < kept; ++i)
      finest = std::min(finest, LastDigit(finite[i]));
    if (takes_log) std::transform(finite, finite + kept, finite, SignedLog);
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

double Moments::Deviation(bool takes_log) const {
  const double deviation = std::sqrt(squares / count);
  // Rounding is judged on the stored values.
  const double center = takes_log ? std::expm1(std::abs(mean)) : mean;
  const double stored = takes_log ? deviation * (1 + center) : deviation;
  const bool is_constant =
      DifferByRounding(center, stored, [&](double) { return finest; }) ||
      deviation <= std::numeric_limits<double>::epsilon() * std::abs(mean);
  return is_constant ? 0 : deviation;
}

void AddByPosition(const double* values, int64_t rows, int64_t width,
                   bool takes_log, Moments* moments) {
  for (int64_t row = 0; row < rows; row += kPiece) {
    for (int64_t i = 0; i < width; ++i) {
      moments[i].Add(values + row * width + i, std::min(kPiece, rows - row),
                     width, takes_log);
    }
  }
}

}  // namespace tfdata_ext
