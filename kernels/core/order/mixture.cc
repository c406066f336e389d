#include "kernels/core/order/mixture.h"

#include <set>
#include <tuple>
#include <utility>

#include "kernels/core/base/error.h"

namespace tfdata_ext {

Mixture::Mixture(const std::vector<int64_t>& weights)
    : inputs_(weights.size()) {
  Require(inputs_ > 0, "A mixture needs an input.");
  // A weight, the first input beneath it, which settles ties, and the node.
  std::set<std::tuple<int64_t, int, int>> roots;
  int64_t total = 0;
  for (const int64_t weight : weights) {
    Require(0 < weight && weight <= kMaxTotalWeight - total,
            "Weights must be positive, and their sum at most 2**62, got ",
            weight, ".");
    total += weight;
    roots.emplace(weight, nodes_.size(), nodes_.size());
    nodes_.push_back({weight});
  }
  while (roots.size() > 1) {
    auto [weight, first, left] = roots.extract(roots.begin()).value();
    auto [other_weight, other_first, right] =
        roots.extract(roots.begin()).value();
    if (other_first < first) {
      std::swap(left, right);
      first = other_first;
    }
    roots.emplace(weight + other_weight, first, nodes_.size());
    nodes_.push_back({weight + other_weight, left, right});
  }
}

std::vector<Mixture::Progress> Mixture::ProgressAt(int64_t elements) const {
  std::vector<Progress> progress(nodes_.size());
  progress.back().count = elements;
  for (int i = nodes_.size() - 1; i >= inputs_; --i) {
    const Node& fork = nodes_[i];
    const __int128 due =
        __int128{progress[i].count} * nodes_[fork.left].weight +
        fork.weight / 2;
    progress[i].remainder = due % fork.weight;
    progress[fork.left].count = due / fork.weight;
    progress[fork.right].count = progress[i].count - progress[fork.left].count;
  }
  return progress;
}

std::vector<int64_t> Mixture::CountsAt(int64_t elements) const {
  const std::vector<Progress> progress = ProgressAt(elements);
  std::vector<int64_t> counts(inputs_);
  for (int i = 0; i < inputs_; ++i) counts[i] = progress[i].count;
  return counts;
}

std::vector<int> Mixture::InputsAt(int64_t first, int64_t count) const {
  std::vector<Progress> progress = ProgressAt(first);
  std::vector<int> inputs(count, nodes_.size() - 1);
  for (int& node : inputs) {
    while (node >= inputs_) {
      const Node& fork = nodes_[node];
      int64_t& remainder = progress[node].remainder;
      remainder += nodes_[fork.left].weight;
      const bool goes_left = remainder >= fork.weight;
      remainder -= goes_left ? fork.weight : 0;
      node = goes_left ? fork.left : fork.right;
    }
  }
  return inputs;
}

}  // namespace tfdata_ext
