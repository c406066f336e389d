#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_PADDED_LISTS_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_PADDED_LISTS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/ops/table/shaped.h"

namespace tfdata_ext {

// Cuts a batch of rows into lists of these lengths, and fills each up to `size`
// with empty strings, empty lists, or `padding` again and again. `row_shape`
// gives the sizes that a ragged row's type fixes.
Shaped PaddedLists(Shaped rows, const std::vector<int64_t>& lengths,
                   int64_t size, const std::vector<int64_t>& row_shape,
                   std::string_view padding, tf::Allocator* allocator);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_PADDED_LISTS_H_
