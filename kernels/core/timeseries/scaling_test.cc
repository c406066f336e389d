#include "kernels/core/timeseries/scaling.h"

#include <cmath>
#include <random>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

Moments MomentsOfAll(const std::vector<double>& values) {
  const Cut cut = {0, static_cast<int64_t>(values.size()), 1};
  return MomentsOfCuts(values.data(), cut, {{0, 0}})[0];
}

// The rows of a cut, with NaN for padding.
template <typename In>
std::vector<double> RowsByLoop(const std::vector<In>& column, const Cut& cut,
                               const SeriesWindow& window) {
  std::vector<double> rows;
  for (int64_t j = 0; j < cut.count; ++j) {
    const int64_t row = window.start + cut.offset + j * cut.stride;
    rows.push_back(row < window.series_start ? NAN : column.at(row));
  }
  return rows;
}

Moments MomentsByTwoPasses(const std::vector<double>& rows) {
  long double count = 0, sum = 0, squares = 0;
  for (double row : rows) {
    if (std::isfinite(row)) count += 1, sum += row;
  }
  if (count == 0) return {};
  for (double row : rows) {
    if (std::isfinite(row)) squares += std::pow(row - sum / count, 2);
  }
  return {static_cast<double>(sum / count),
          squares > 0 ? static_cast<double>(std::sqrt(squares / count)) : 1};
}

template <typename In, typename Out>
void CompareWithLoops(double level) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto below = [&](int64_t n) -> int64_t { return random() % n; };
    const Cut cut = {below(3), 1 + below(13), 1 + below(3)};
    const int64_t reach = cut.offset + (cut.count - 1) * cut.stride;
    std::vector<In> column(1 + below(50));
    for (In& value : column)
      value = round % 2 && below(4) == 0 ? NAN : level + below(3);
    const int64_t rows = column.size(), spacing = 1 + below(2);
    std::vector<SeriesWindow> windows;
    for (int64_t start = -reach - 2; start + reach < rows; ++start)
      windows.push_back({start, below(2) * below(rows)});

    const auto moments = MomentsOfCuts(column.data(), cut, windows);
    std::vector<Out> scaled(windows.size() * cut.count * spacing, 7);
    ScaleCuts(column.data(), cut, windows, moments, scaled.data(), spacing);
    std::vector<In> copied(windows.size() * cut.count, 7);
    CopyCuts(column.data(), 1, cut, windows, copied.data());

    for (size_t i = 0; i < windows.size(); ++i) {
      const auto own = RowsByLoop(column, cut, windows[i]);
      const auto [center, scale] = MomentsByTwoPasses(own);
      EXPECT(std::abs(moments[i].center - center) < 1e-6);
      EXPECT(std::abs(moments[i].scale - scale) < 1e-9);
      for (int64_t j = 0; j < cut.count; ++j) {
        const int64_t at = i * cut.count + j;
        const bool is_nan = std::isnan(own[j]);
        EXPECT(std::abs(scaled[at * spacing] -
                        (is_nan ? 0 : (own[j] - center) / scale)) < 1e-5);
        EXPECT(spacing == 1 || scaled[at * spacing + 1] == 7);
        const bool is_padding = windows[i].start + cut.offset + j * cut.stride <
                                windows[i].series_start;
        EXPECT(is_padding ? copied[at] == 0
               : is_nan   ? std::isnan(copied[at])
                          : copied[at] == own[j]);
      }
    }
  }
}

TEST(EqualsPlainLoops) {
  CompareWithLoops<float, float>(5);
  CompareWithLoops<float, double>(-1);
  CompareWithLoops<double, float>(1e9);
  CompareWithLoops<double, double>(1e9);
}

TEST(EqualValuesHaveAScaleOfOne) {
  const Moments moments = MomentsOfAll(std::vector<double>(7, 0.1));
  EXPECT(moments.center == 0.1 && moments.scale == 1);
}

TEST(RoundingAloneGivesAScaleOfOne) {
  for (double start : {0.0, -1000.3, 1e9}) {
    std::vector<double> used = {NAN};
    for (int i = 0; i < 24; ++i)
      used.push_back((start + 0.1 * (i + 1)) - (start + 0.1 * i));
    EXPECT(MomentsOfAll(used).scale == 1);
  }
  EXPECT(MomentsOfAll({0, 0x1p-50, -0x1p-50}).scale == 1);
  EXPECT(MomentsOfAll({1e15, 1e15 + 1}).scale == 0.5);
  EXPECT(MomentsOfAll({0, 1e-30}).scale < 1e-30);
}

TEST(InfinitiesAreLeftOut) {
  const Moments moments = MomentsOfAll({INFINITY, 1, -INFINITY, 5, NAN, NAN});
  EXPECT(moments.center == 3 && moments.scale == 2);
}

TEST(HugeValuesDoNotOverflow) {
  const Moments moments = MomentsOfAll({1e300, -1e300, 1e300, -1e300});
  EXPECT(moments.center == 0 && std::abs(moments.scale / 1e300 - 1) < 1e-12);
}

}  // namespace
}  // namespace tfdata_ext
