// Cross: a hash of several ids. Trained models depend on every bit of it.

#include "kernels/core/base/error.h"
#include "kernels/core/base/random.h"
#include "kernels/core/table/derivation.h"

namespace tfdata_ext {
namespace {

class Cross : public Derivation {
 public:
  explicit Cross(const Message& message)
      : Derivation(DType::kInt64, DType::kInt64),
        size_(message["size"].Integer()) {
    Require(size_ >= 2, "A Cross needs a size of at least 2.");
  }

  void Apply(const Inputs& inputs, void* out) const override {
    int64_t* const crossed = static_cast<int64_t*>(out);
    for (int64_t i = 0; i < inputs.count; ++i) {
      uint64_t hash = 0;
      bool has_null = false;
      for (int operand = 0; operand < inputs.operands; ++operand) {
        const int64_t id = inputs.values<int64_t>(operand)[i];
        has_null |= id == kNullInteger;
        hash = Scramble(hash + id + 0x9e3779b97f4a7c15);
      }
      crossed[i] = has_null ? kNullInteger : int64_t(1 + hash % (size_ - 1));
    }
  }

  int64_t GreatestId() const override { return size_ - 1; }

 private:
  const int64_t size_;
};

const bool kRegistered = Derivation::Register<Cross>("cross");

}  // namespace
}  // namespace tfdata_ext
