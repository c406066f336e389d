#ifndef TFDATA_EXT_KERNELS_OPS_SOURCE_RELEASED_TWIN_H_
#define TFDATA_EXT_KERNELS_OPS_SOURCE_RELEASED_TWIN_H_

// Opens stored checkpoints of format 1. Their order of files follows from
// samples of the data, and from a table's files in another sequence. Only
// Python can plan that, and no other program should pay for it, so Python is
// asked for the dataset as it was planned then when such a checkpoint is
// restored.

#include <cstdint>

#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {

struct Batching {
  int64_t batch_size;
  bool drop_remainder;
  int64_t max_batches;
};

// The dataset's variant, for the offer with this ticket. It takes the GIL.
tf::Tensor AskForReleasedTwin(int64_t ticket, Batching batching);
// Says that the offer will not be needed.
void EndOffer(int64_t ticket);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_SOURCE_RELEASED_TWIN_H_
