#include "kernels/core/table/decimal.h"

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(DecimalsKeepEveryDigit) {
  const __int128 stored = -(__int128{1} << 64) * 100;
  const auto with_scale = [&](int scale) {
    return Decimal{reinterpret_cast<const uint8_t*>(&stored), 16, scale};
  };
  EXPECT(with_scale(2).ToDouble() == -0x1p64);
  EXPECT(with_scale(2).ToInteger() == stored / 100);
  EXPECT(!with_scale(3).ToInteger() && !with_scale(-1).ToInteger());
  EXPECT(with_scale(3).ToString() == "-1844674407370955161600e-3");
}

}  // namespace
}  // namespace tfdata_ext
