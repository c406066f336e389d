// Bucket: 1 + how many boundaries a number has reached.

#include <vector>

#include "kernels/core/table/derivation.h"

namespace tfdata_ext {
namespace {

class Bucket : public Derivation {
 public:
  explicit Bucket(const Message& message)
      : Derivation(DType::kFloat64, DType::kInt64) {
    for (const Message& boundary : message.List("boundaries"))
      boundaries_.push_back(boundary.Real());
    while (first_step_ * 2 <= boundaries_.size()) first_step_ *= 2;
    // No number reaches these.
    boundaries_.resize(first_step_ * 2, std::nan(""));
  }

  // A binary search, one step at a time for all values. It has no branch to
  // mispredict, and no value waits for another.
  void Apply(const Inputs& inputs, void* out) const override {
    const double* const values = inputs.values<double>();
    int64_t* const ids = static_cast<int64_t*>(out);
    const int64_t count = inputs.count;
    for (int64_t i = 0; i < count; ++i) ids[i] = 1;
    for (int64_t step = first_step_; step > 0; step /= 2) {
      const double* const boundaries = boundaries_.data() + step - 1;
      for (int64_t i = 0; i < count; ++i)
        ids[i] += -int64_t{values[i] >= boundaries[ids[i] - 1]} & step;
    }
    for (int64_t i = 0; i < count; ++i)
      ids[i] = std::isnan(values[i]) ? kNullInteger : ids[i];
  }

 private:
  std::vector<double> boundaries_;
  int64_t first_step_ = 1;
};

const bool kRegistered = Derivation::Register<Bucket>("bucket");

}  // namespace
}  // namespace tfdata_ext
