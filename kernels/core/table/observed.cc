// Observed: 1 for each row that is there. Whatever adds rows fills them with 0.

#include <algorithm>

#include "kernels/core/table/derivation.h"

namespace tfdata_ext {
namespace {

class Observed : public Derivation {
 public:
  explicit Observed(const Message&)
      : Derivation(DType::kInt64, DType::kInt64) {}

  void Apply(const Inputs& inputs, void* out) const override {
    std::fill_n(static_cast<int64_t*>(out), inputs.count, 1);
  }
};

const bool kRegistered = Derivation::Register<Observed>("observed");

}  // namespace
}  // namespace tfdata_ext
