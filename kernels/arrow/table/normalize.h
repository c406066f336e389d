#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_NORMALIZE_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_NORMALIZE_H_

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "arrow/type_fwd.h"
#include "kernels/core/table/column.h"
#include "kernels/core/table/plan.h"

namespace tfdata_ext {

// Validates the arrays on a leaf's path, and no others, and describes them as
// nodes. It may be called from several threads.
class Normalizer {
 public:
  // Appends the nodes from `column` down, and what they point into, to `chunk`.
  // Throws kDataLoss for damage, or if the column does not fit the leaf.
  // `path` is the leaf's in the file's names. What it lacks at its end is null.
  // Returns the last node's buffer if that holds numbers, or else null.
  std::shared_ptr<arrow::Buffer> Append(const arrow::ArrayData& column,
                                        const Leaf& leaf,
                                        const ColumnPath& path, Chunk* chunk);

  // Checks all that keeps Arrow's compute functions within their buffers.
  void ValidateWhole(const arrow::ArrayData& array);

 private:
  void Validate(const arrow::ArrayData& array, const arrow::ArrayData* child);

  // Gives the entries of a dictionary, which end `chunk`, room for their ids.
  void AttachIds(const arrow::ArrayData& indices, const Leaf& leaf,
                 Chunk* chunk);

  // Blocks and leaves share dictionaries and offsets, which are checked once.
  // A buffer that is still alive shows that its address has not been reused.
  std::mutex mutex_;
  std::map<std::array<int64_t, 8>, std::weak_ptr<arrow::Buffer>> validated_;

  // Likewise, the blocks that share a dictionary share its ids. Each leaf's
  // latest are kept, for a next block that is read after the last is gone.
  struct EntryIds;
  std::map<std::array<int64_t, 8>, std::weak_ptr<EntryIds>> ids_;
  std::map<const Leaf*, std::shared_ptr<EntryIds>> latest_ids_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_NORMALIZE_H_
