#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_MIXTURE_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_MIXTURE_H_

// Stored checkpoints and backups depend on every number that this produces.

#include <cstdint>
#include <vector>

namespace tfdata_ext {

// Which input gives each element of a mixture, by arithmetic.
//
// The inputs are the leaves of a Huffman tree. Of a fork's first n elements,
// round(n * left's weight / its own) go left. Each rounding is off by at most a
// half, of which a leaf inherits its share. Weights grow towards the root at
// least as Fibonacci's numbers do, so a leaf's count is within 1.68 of its
// share of n, and within 1 if there are at most three.
class Mixture {
 public:
  static constexpr int64_t kMaxTotalWeight = int64_t{1} << 62;

  // Throws unless there is a weight, all are positive, and their sum is within
  // the limit.
  explicit Mixture(const std::vector<int64_t>& weights);

  // How many of the first `elements` each input gives.
  std::vector<int64_t> CountsAt(int64_t elements) const;
  // The input of each of `count` elements, from `first` on.
  std::vector<int> InputsAt(int64_t first, int64_t count) const;

 private:
  // The inputs come first, and each fork comes after its two branches.
  struct Node {
    int64_t weight;
    int left = -1;
    int right = -1;
  };
  struct Progress {
    int64_t count = 0;
    // What rounding has left over at a fork, in units of weight.
    int64_t remainder = 0;
  };

  std::vector<Progress> ProgressAt(int64_t elements) const;

  int inputs_;
  std::vector<Node> nodes_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_MIXTURE_H_
