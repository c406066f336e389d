#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_RELEASED_PLAN_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_RELEASED_PLAN_H_

// Opens stored graphs that hold Ext>ArrowDataset. Nothing makes that op now.

#include "kernels/ops/table/conversion.h"

namespace tfdata_ext {

// The op's inputs and attrs as the message of a TablePlan.
Message ReleasedPlan(tf::OpKernelContext* ctx, PlanTensors* tensors);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_RELEASED_PLAN_H_
