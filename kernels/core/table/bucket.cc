// Bucket: 1 + how many boundaries a number has reached.

#include <vector>

#include "kernels/core/table/derivation.h"

namespace tfdata_ext {
namespace {

using Reals = double __attribute__((vector_size(16)));
using Integers = int64_t __attribute__((vector_size(16)));

class Bucket : public Derivation {
 public:
  explicit Bucket(const Message& message)
      : Derivation(DType::kFloat64, DType::kInt64),
        count_(message.List("boundaries").size()) {
    for (const Message& boundary : message.List("boundaries"))
      boundaries_.push_back(boundary.Real());
    while (first_step_ * 2 <= count_) first_step_ *= 2;
    // No number reaches these.
    boundaries_.resize(first_step_ * 2, std::nan(""));
  }

  void Apply(const Inputs& inputs, void* out) const override {
    const double* const values = inputs.values<double>();
    int64_t* const ids = static_cast<int64_t*>(out);
    const int64_t compared =
        count_ <= kMaxCompared ? inputs.count / kGroup * kGroup : 0;
    for (int64_t i = 0; i < compared; i += kGroup)
      CompareWithAll(values + i, ids + i);
    Search(values + compared, inputs.count - compared, ids + compared);
  }

  int64_t GreatestId() const override { return count_ + 1; }

 private:
  static constexpr int kPairs = 4, kGroup = 2 * kPairs;
  // With more boundaries, a search is faster.
  static constexpr int64_t kMaxCompared = 32;

  // A comparison of vectors gives -1 where it holds.
  void CompareWithAll(const double* values, int64_t* ids) const {
    Reals pairs[kPairs];
    Integers reached[kPairs] = {};
    for (int i = 0; i < kPairs; ++i) pairs[i] = Load<Reals>(values, i);
    for (int64_t next = 0; next < count_; ++next) {
      for (int i = 0; i < kPairs; ++i)
        reached[i] -= pairs[i] >= boundaries_[next];
    }
    for (int i = 0; i < kPairs; ++i) {
      const Integers own =
          (reached[i] + 1) ^ ((pairs[i] != pairs[i]) & (kNullInteger ^ 1));
      std::memcpy(ids + 2 * i, &own, sizeof(own));
    }
  }

  // One step of a binary search at a time, for all values. It has no branch to
  // mispredict, and no value waits for another.
  void Search(const double* values, int64_t count, int64_t* ids) const {
    std::fill_n(ids, count, 1);
    for (int64_t step = first_step_; step > 0; step /= 2) {
      const double* const boundaries = boundaries_.data() + step - 1;
      for (int64_t i = 0; i < count; ++i)
        ids[i] += -int64_t{values[i] >= boundaries[ids[i] - 1]} & step;
    }
    for (int64_t i = 0; i < count; ++i)
      ids[i] = std::isnan(values[i]) ? kNullInteger : ids[i];
  }

  const int64_t count_;
  std::vector<double> boundaries_;
  int64_t first_step_ = 1;
};

const bool kRegistered = Derivation::Register<Bucket>("bucket");

}  // namespace
}  // namespace tfdata_ext
