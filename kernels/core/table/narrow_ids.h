#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_NARROW_IDS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_NARROW_IDS_H_

// The ids in a packed row. As int64 they would make it larger than the columns
// that it comes from, so each takes only the bytes that its greatest needs.

#include <cstdint>
#include <vector>

#include "kernels/core/table/gather.h"

namespace tfdata_ext {

class NarrowIds {
 public:
  // Whether these leaves are all int64 ids that fit in fewer bytes.
  static bool Takes(const Leaf* leaves, int count);

  // Places an output's leaves from `offset` on, and returns where they end.
  int64_t Add(int output, const std::vector<Leaf>& leaves, int first_leaf,
              int leaf_count, int64_t offset);

  int64_t leaf_count() const { return ids_.size(); }

  // These are as in RowLayout. Unpack writes the rows `first` up to `stop`.
  void Pack(const std::vector<RowRun>& rows, Gather& gather, char* out,
            int64_t row_bytes) const;
  void Unpack(const char* const* rows, int64_t first, int64_t stop,
              char* const* tensors) const;

 private:
  struct Id {
    Leaf::Operand source;
    int64_t offset;
    int bytes;
    // Its output, its place there, and how many places that has.
    int output;
    int place;
    int places;
  };

  std::vector<Id> ids_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_NARROW_IDS_H_
