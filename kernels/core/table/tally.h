#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_TALLY_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_TALLY_H_

// Counts a column's values. The threads that read it make a tally of each
// batch.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/base/string_index.h"
#include "kernels/core/table/values.h"

namespace tfdata_ext {

// The values of these runs, without nulls, as records of an int64 count, a
// uint32 size and the text. A value may have several records.
std::string Tally(const Leaf& leaf, const std::vector<ValueRun>& runs);

// Adds up the tallies of one column.
class ValueCounter {
 public:
  // It stops as soon as the values' text is over the limit of a Category.
  void Add(std::string_view tally);

  const StringIndex& values() const { return values_; }
  int64_t count(uint32_t id) const { return counts_[id]; }

  // Ids in `values()` by falling count, and then by text or else by number.
  std::vector<uint32_t> Ranked(int64_t min_count, int64_t max_size,
                               bool as_numbers) const;

 private:
  StringIndex values_{0};
  std::vector<int64_t> counts_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_TALLY_H_
