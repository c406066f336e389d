#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_DERIVATION_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_DERIVATION_H_

// The arithmetic of a selector that gives one number for each value. Lists,
// fills, casts and the row of a fault are its callers' work.

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "kernels/core/base/message.h"
#include "kernels/core/base/number.h"

namespace tfdata_ext {

// A null is this as an int64, NaN as a float64, and empty with no data as text.
inline constexpr int64_t kNullInteger = std::numeric_limits<int64_t>::min();

class Derivation {
 public:
  static constexpr int64_t kMaxValues = 512;

  struct Inputs {
    // The column's values, or those of one of the leaf's operands.
    template <typename T>
    const T* values(int operand = 0) const {
      return static_cast<const T*>(data) + operand * operand_stride;
    }

    const void* data;
    int64_t count;
    int operands = 1;
    int64_t operand_stride = 0;
  };

  using Maker = std::shared_ptr<const Derivation> (*)(const Message&);

  // The one that the field "kind" names. Throws for wrong fields.
  static std::shared_ptr<const Derivation> Make(const Message& message);

  // For a constant in the file of `Kind`, which is made from a Message.
  template <typename Kind>
  static bool Register(std::string_view kind) {
    return Register(
        kind, [](const Message& message) -> std::shared_ptr<const Derivation> {
          return std::make_shared<Kind>(message);
        });
  }

  virtual ~Derivation() = default;

  // Writes a result for each of up to kMaxValues inputs, on any thread. It may
  // throw a ValueFault.
  virtual void Apply(const Inputs& inputs, void* out) const = 0;

  // If all results are from 0 to a small number, saying so packs them tighter.
  virtual int64_t GreatestId() const {
    return std::numeric_limits<int64_t>::max();
  }

  // kInt64, kFloat64 or kString.
  const DType reads;
  // kInt64 or kFloat64.
  const DType gives;

 protected:
  Derivation(DType reads, DType gives) : reads(reads), gives(gives) {}

 private:
  static bool Register(std::string_view kind, Maker maker);
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_DERIVATION_H_
