#include "kernels/ops/table/padded_lists.h"

#include <algorithm>
#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/keys/encoded_rows.h"

namespace tfdata_ext {
namespace {

// What one list has on one level of a tensor.
struct Stretch {
  int64_t stored;
  int64_t added;
};

// Throws unless they take the `stored` entries that there are.
int64_t TotalOf(const std::vector<Stretch>& stretches, int64_t stored) {
  int64_t total = stored;
  for (const Stretch& stretch : stretches) {
    stored -= stretch.stored;
    total = SaturatingAdd(total, stretch.added);
  }
  Require(stored == 0, "A tensor of a list lacks some of its rows.");
  return total;
}

// `stretches` are then those of the level below.
tf::Tensor PaddedSplits(const tf::Tensor& splits, int64_t added_length,
                        std::vector<Stretch>* stretches,
                        tf::Allocator* allocator) {
  const int64_t total = TotalOf(*stretches, splits.NumElements() - 1);
  tf::Tensor padded =
      Allocate(allocator, tf::DT_INT64, {SaturatingAdd(total, 1)});
  const int64_t* from = splits.flat<int64_t>().data();
  int64_t* to = padded.flat<int64_t>().data();
  *to = 0;
  for (Stretch& stretch : *stretches) {
    const int64_t first = *from;
    for (int64_t i = 0; i < stretch.stored; ++i, ++from, ++to)
      to[1] = to[0] + from[1] - from[0];
    for (int64_t i = 0; i < stretch.added; ++i, ++to)
      to[1] = SaturatingAdd(to[0], added_length);
    stretch = {*from - first, SaturatingMultiply(stretch.added, added_length)};
  }
  return padded;
}

tf::Tensor PaddedValues(const tf::Tensor& values,
                        const std::vector<Stretch>& stretches,
                        std::string_view padding, tf::Allocator* allocator) {
  auto shape = values.shape().dim_sizes();
  shape[0] = TotalOf(stretches, shape[0]);
  tf::Tensor padded = Allocate(allocator, values.dtype(), shape);
  if (padded.NumElements() == 0) return padded;
  const int64_t width = padded.NumElements() / shape[0];
  if (values.dtype() == tf::DT_STRING) {
    const auto* from = static_cast<const tf::tstring*>(values.data());
    auto* to = static_cast<tf::tstring*>(padded.data());
    for (const auto [stored, added] : stretches) {
      to = std::copy_n(from, stored * width, to) + added * width;
      from += stored * width;
    }
    return padded;
  }
  const int64_t bytes = width * tf::DataTypeSize(values.dtype());
  const char* from = static_cast<const char*>(values.data());
  char* to = static_cast<char*>(padded.data());
  for (const auto [stored, added] : stretches) {
    to = std::copy_n(from, stored * bytes, to);
    Tile(padding, to, added * bytes);
    from += stored * bytes;
    to += added * bytes;
  }
  return padded;
}

}  // namespace

Shaped PaddedLists(Shaped rows, const std::vector<int64_t>& lengths,
                   int64_t size, const std::vector<int64_t>& row_shape,
                   std::string_view padding, tf::Allocator* allocator) {
  std::vector<Stretch> stretches;
  for (const int64_t length : lengths)
    stretches.push_back({length, size - length});
  for (size_t level = 0; level < rows.splits.size(); ++level) {
    rows.splits[level] =
        PaddedSplits(rows.splits[level], std::max<int64_t>(row_shape[level], 0),
                     &stretches, allocator);
  }
  rows.values = PaddedValues(rows.values, stretches, padding, allocator);
  const Axes lists = {{}, {static_cast<int64_t>(lengths.size()), size}};
  return Arranged(std::move(rows), lists, allocator);
}

}  // namespace tfdata_ext
