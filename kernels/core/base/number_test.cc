#include "kernels/core/base/number.h"

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

template <typename Short>
void ExpectRoundTrips() {
  for (int bits = 0; bits < 1 << 16; ++bits) {
    Short value;
    value.bits = bits;
    const float wide = static_cast<float>(value);
    const bool is_nan = (bits & 0x7fff) > Short::kInfinity;
    EXPECT(is_nan ? std::isnan(wide) : Short(wide).bits == bits);
  }
}

TEST(EveryShortFloatSurvivesWidening) {
  ExpectRoundTrips<Float16>();
  ExpectRoundTrips<Bfloat16>();
}

TEST(ShortFloatsRoundTiesToEven) {
  EXPECT(static_cast<float>(Float16(2049)) == 2048);
  EXPECT(static_cast<float>(Float16(2051)) == 2052);
  EXPECT(std::isinf(static_cast<float>(Float16(65520))));
  EXPECT(Float16(0x1p-25).bits == 0 && Float16(0x1.1p-25).bits == 1);
}

TEST(CastsToIntegersAreExact) {
  EXPECT(Fits<int64_t>(-0x1p63) && !Fits<int64_t>(0x1p63));
  EXPECT(Fits<uint8_t>(255.0f) && !Fits<uint8_t>(256.0f) &&
         !Fits<uint8_t>(0.5));
  EXPECT(!Fits<uint64_t>(-1) && !Fits<int64_t>(~uint64_t{0}));
  EXPECT(Fits<bool>(1.0) && !Fits<bool>(0.5) && !Fits<bool>(2));
}

}  // namespace
}  // namespace tfdata_ext
