#include "kernels/core/window/packer.h"

#include <numeric>

namespace tfdata_ext {

void NumberSegment(int32_t id, int32_t length, int32_t* segment_ids,
                   int32_t* positions) {
  std::fill_n(segment_ids, length, id);
  std::iota(positions, positions + length, 0);
}

}  // namespace tfdata_ext
