#include "kernels/core/parquet/decoder_testing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tfdata_ext::testing::CheckAnyBytes(
      {reinterpret_cast<const char*>(data), size});
  return 0;
}
