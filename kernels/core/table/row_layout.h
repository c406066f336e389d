#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_ROW_LAYOUT_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_ROW_LAYOUT_H_

// Packs each row's single numbers side by side, as their tensors hold them. A
// shuffle then pays a cache miss or two for a row, not one for each column.

#include <cstdint>
#include <vector>

#include "kernels/core/table/gather.h"
#include "kernels/core/table/narrow_ids.h"

namespace tfdata_ext {

class RowLayout {
 public:
  // The adjacent leaves that make one tensor. With none, it is not packed.
  struct Output {
    int first_leaf;
    int leaf_count;
  };

  // `leaves` must outlive this.
  RowLayout(const std::vector<Leaf>& leaves,
            const std::vector<Output>& outputs);

  int64_t row_bytes() const { return row_bytes_; }
  int64_t leaf_count() const {
    return packed_leaves_.size() + ids_.leaf_count();
  }
  bool HasOutput(int output) const { return fields_[output].bytes > 0; }
  // Whether packed rows leave no need for this leaf's column.
  bool HasLeaf(int leaf) const { return is_covered_[leaf]; }
  bool has_all() const { return has_all_; }

  // Writes the rows one after another. Throws as Gather does.
  void Pack(const std::vector<RowRun>& rows, Gather& gather, char* out) const;
  // Copies these packed rows to `tensors`, which has an entry for each output.
  void Unpack(const char* const* rows, int64_t count,
              char* const* tensors) const;

 private:
  struct Field {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  // Of a packed leaf in a chunk. The values are null unless they need only be
  // copied.
  struct Source {
    const char* values;
    int size;
  };

  void ListSources(const Chunk& chunk, std::vector<Source>* sources) const;
  // All of `rows` are of one chunk. `starts` lists them unless they are one
  // run.
  void PackTile(const std::vector<RowRun>& rows,
                const std::vector<int64_t>& starts,
                const std::vector<Source>& sources, Gather& gather,
                char* out) const;

  const std::vector<Leaf>& leaves_;
  std::vector<Field> fields_;     // By output.
  std::vector<int64_t> offsets_;  // By leaf, or -1.
  std::vector<bool> is_covered_;  // By leaf: the packed and their operands.
  bool has_all_;
  // These two are by rising offset.
  std::vector<int> packed_leaves_;
  std::vector<int> packed_outputs_;
  // After all the others.
  NarrowIds ids_;
  int64_t row_bytes_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_ROW_LAYOUT_H_
