#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_IDS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_IDS_H_

// Turns values into ids.

#include <cstdint>
#include <string_view>

#include "kernels/core/base/string_index.h"
#include "kernels/core/table/values.h"

namespace tfdata_ext {

// The values of a Coding, from a count, that many sizes and then all the text.
// The numbers are uint32. Throws if they do not add up, or a value is repeated.
StringIndex UnpackValues(std::string_view packed);

// WriteValues, for a leaf with a Coding.
void WriteIds(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
              void* out, int64_t stride);

// Fills `entries.ids` now, instead of when rows first need them.
void LookUpEntries(const Leaf& leaf, const Node& entries, int64_t count);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_IDS_H_
