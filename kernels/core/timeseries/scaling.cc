#include "kernels/core/timeseries/scaling.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/core/base/reals.h"

// Inlined into both versions of `WithWideVectors`.
#define INLINED __attribute__((always_inline))

namespace tfdata_ext {
namespace {

// The lanes are the same on every processor, and so is the rounding of sums.
constexpr int kLanes = 4;
using Doubles = double __attribute__((vector_size(kLanes * sizeof(double))));

#ifdef __x86_64__
template <typename Work>
__attribute__((target("avx2"))) void WithAvx2(const Work& work) {
  work();
}
#endif

template <typename Work>
void WithWideVectors(const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return WithAvx2(work);
#endif
  work();
}

// Of the distances from one of the values. Near 1e9 the squares of the values
// themselves would drown their differences, and equal values give exactly 0.
template <typename Real>
struct Sums {
  Real pivot = 0;
  Real count = 0;
  Real distances = 0;
  Real squares = 0;

  void Add(Real value) {
    if (!std::isfinite(value)) return;
    if (count == 0) pivot = value;
    count += 1;
    distances += value - pivot;
    squares += (value - pivot) * (value - pivot);
  }

  INLINED Moments Result() const {
    if (count == 0) return {};
    const Real mean = distances / count;
    const Real variance = squares / count - mean * mean;
    const double deviation = variance > 0 ? std::sqrt(variance) : 0;
    return {static_cast<double>(pivot + mean), deviation};
  }
};

// For squares that a double cannot hold.
template <typename In>
Moments MomentsOfHugeValues(const In* values, int64_t count, int64_t stride) {
  Sums<long double> sums;
  for (int64_t j = 0; j < count; ++j) sums.Add(values[j * stride]);
  return sums.Result();
}

// Without `kSkips`, a value that is not finite spoils the sums.
template <bool kSkips, typename In>
inline INLINED Sums<double> SumsOf(const In* values, int64_t count,
                                   int64_t stride) {
  Sums<double> sums;
  int64_t j = 0;
  while (kSkips && j < count && !std::isfinite(values[j * stride])) ++j;
  if (j == count) return sums;
  sums.pivot = values[j * stride];
  sums.count = count - j;
  const Doubles zeros = {}, pivots = zeros + sums.pivot;
  Doubles distances = {}, squares = {}, skipped = {};
  for (; j + kLanes <= count; j += kLanes) {
    const In* own = values + j * stride;
    Doubles next = {own[0], own[stride], own[2 * stride], own[3 * stride]};
    if (kSkips) {
      const auto is_finite = next - next == zeros;
      next = is_finite ? next : pivots;
      skipped += is_finite ? zeros : zeros + 1;
    }
    next -= pivots;
    distances += next;
    squares += next * next;
  }
  sums.distances = distances[0] + distances[2] + (distances[1] + distances[3]);
  sums.squares = squares[0] + squares[2] + (squares[1] + squares[3]);
  if (kSkips) sums.count -= skipped[0] + skipped[1] + skipped[2] + skipped[3];
  for (; j < count; ++j) {
    const double value = values[j * stride];
    if (kSkips && !std::isfinite(value)) {
      sums.count -= 1;
      continue;
    }
    sums.distances += value - sums.pivot;
    sums.squares += (value - sums.pivot) * (value - sums.pivot);
  }
  return sums;
}

template <typename In>
inline INLINED Moments MomentsOf(const In* values, int64_t count,
                                 int64_t stride) {
  Sums<double> sums = SumsOf<false>(values, count, stride);
  if (!std::isfinite(sums.squares)) sums = SumsOf<true>(values, count, stride);
  Moments moments = std::isfinite(sums.squares)
                        ? sums.Result()
                        : MomentsOfHugeValues(values, count, stride);
  const auto finest = [=](double enough) {
    double digit = std::numeric_limits<double>::infinity();
    for (int64_t j = 0; j < count && digit >= enough; ++j)
      digit = std::min(digit, LastDigit(values[j * stride]));
    return digit;
  };
  if (DifferByRounding(moments.center, moments.scale, finest))
    moments.scale = 1;
  return moments;
}

template <typename In, typename Out>
inline INLINED void Scale(const In* values, int64_t count, int64_t stride,
                          const Moments& moments, Out* out, int64_t spacing) {
  typedef Out Outs __attribute__((vector_size(kLanes * sizeof(Out))));
  const double center = moments.center, factor = 1 / moments.scale;
  int64_t j = 0;
  for (; j + kLanes <= count; j += kLanes) {
    const In* own = values + j * stride;
    const Doubles next = {own[0], own[stride], own[2 * stride],
                          own[3 * stride]};
    Outs scaled = __builtin_convertvector((next - center) * factor, Outs);
    scaled = scaled == scaled ? scaled : Outs{};
    if (spacing == 1) {
      std::memcpy(out + j, &scaled, sizeof(scaled));
    } else {
      for (int lane = 0; lane < kLanes; ++lane)
        out[(j + lane) * spacing] = scaled[lane];
    }
  }
  for (; j < count; ++j) {
    const double scaled = (values[j * stride] - center) * factor;
    out[j * spacing] = std::isnan(scaled) ? 0 : scaled;
  }
}

}  // namespace

template <typename In>
std::vector<Moments> MomentsOfCuts(const In* column, const Cut& cut,
                                   const std::vector<SeriesWindow>& windows) {
  std::vector<Moments> moments(windows.size());
  const size_t ahead = PrefetchDistance(cut.count * sizeof(In));
  WithWideVectors([&]() INLINED {
    for (size_t i = 0; i < windows.size(); ++i) {
      PrefetchCut(column, 1, cut, windows, i + ahead);
      const auto [first, count] = cut.Within(windows[i]);
      // A stride that the compiler knows lets it load whole vectors.
      moments[i] = cut.stride == 1
                       ? MomentsOf(column + first, count, 1)
                       : MomentsOf(column + first, count, cut.stride);
    }
  });
  return moments;
}

template <typename In, typename Out>
void ScaleCuts(const In* column, const Cut& cut,
               const std::vector<SeriesWindow>& windows,
               const std::vector<Moments>& moments, Out* out, int64_t spacing) {
  const size_t ahead = PrefetchDistance(cut.count * sizeof(In));
  WithWideVectors([&]() INLINED {
    for (size_t i = 0; i < windows.size(); ++i) {
      PrefetchCut(column, 1, cut, windows, i + ahead);
      const auto [first, count] = cut.Within(windows[i]);
      Out* own = out + i * cut.count * spacing;
      for (int64_t j = count; j < cut.count; ++j, own += spacing) *own = 0;
      if (cut.stride == 1 && spacing == 1) {
        Scale(column + first, count, 1, moments[i], own, 1);
      } else if (cut.stride == 1) {
        Scale(column + first, count, 1, moments[i], own, spacing);
      } else {
        Scale(column + first, count, cut.stride, moments[i], own, spacing);
      }
    }
  });
}

using Windows = const std::vector<SeriesWindow>&;
using AllMoments = const std::vector<Moments>&;
template std::vector<Moments> MomentsOfCuts(const float*, const Cut&, Windows);
template std::vector<Moments> MomentsOfCuts(const double*, const Cut&, Windows);
template void ScaleCuts(const float*, const Cut&, Windows, AllMoments, float*,
                        int64_t);
template void ScaleCuts(const float*, const Cut&, Windows, AllMoments, double*,
                        int64_t);
template void ScaleCuts(const double*, const Cut&, Windows, AllMoments, float*,
                        int64_t);
template void ScaleCuts(const double*, const Cut&, Windows, AllMoments, double*,
                        int64_t);

}  // namespace tfdata_ext
