#include "kernels/core/text/vocabulary.h"

#include <algorithm>

namespace tfdata_ext {

void TokenCounter::Count(std::string_view token) {
  const uint32_t id = tokens_.Add(token);
  if (id == counts_.size()) counts_.push_back(0);
  ++counts_[id];
}

std::vector<std::pair<std::string_view, int64_t>> TokenCounter::Ranked(
    int64_t min_count, int64_t max_size) const {
  std::vector<std::pair<std::string_view, int64_t>> ranked;
  for (uint32_t id = 0; id < counts_.size(); ++id) {
    if (counts_[id] < min_count) continue;
    ranked.emplace_back(tokens_.token(id), counts_[id]);
  }
  const auto precedes = [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  };
  const auto stop = ranked.begin() + std::min<int64_t>(max_size, ranked.size());
  std::nth_element(ranked.begin(), stop, ranked.end(), precedes);
  ranked.erase(stop, ranked.end());
  std::sort(ranked.begin(), ranked.end(), precedes);
  return ranked;
}

}  // namespace tfdata_ext
