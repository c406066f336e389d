#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_ROW_FINDER_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_ROW_FINDER_H_

#include <cstdint>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "kernels/core/table/block_cache.h"
#include "kernels/core/table/row_layout.h"
#include "kernels/core/table/table_index.h"

namespace tfdata_ext {

// Finds the rows of a batch's items in loaded blocks, for one thread.
class RowFinder {
 public:
  RowFinder(const TableIndex& index, const RowLayout& layout, BlockCache& cache)
      : index_(index),
        layout_(layout),
        cache_(cache),
        held_(index.slice_count()),
        in_use_(index.slice_count()) {}

  // Packs the items of the batches that will be added next, by rising row, so
  // that a page of a column is visited once for all of them. It does nothing if
  // one of them is at fault.
  void Stage(const std::vector<std::vector<Span>>& batches);
  void Unstage() { staged_slots_.clear(); }

  // These are as in ItemReader.
  void Clear();
  int64_t Add(const std::vector<Span>& items, std::set<int64_t>* damaged);
  void Confirm(std::set<int64_t>* damaged);

  // As Clear, but what is loaded stays held.
  void ForgetRows();

  int64_t count() const { return count_; }
  // Of a staged batch, only if the layout lacks a leaf.
  const std::vector<RowRun>& rows() const { return rows_; }
  // Where each row is packed, or null if none is. Throws for a bad value.
  const char* const* PackedRows();

 private:
  // Null for one that has been reported.
  const Block* Hold(int64_t slice, std::set<int64_t>* damaged);
  const Block* BeginUse(int64_t slice, std::set<int64_t>* damaged);
  void AddRun(int64_t row, int64_t count, std::set<int64_t>* damaged);
  void PackLooseRows();

  const TableIndex& index_;
  const RowLayout& layout_;
  BlockCache& cache_;
  // By slice. These keep what `rows_` points into.
  std::vector<std::shared_ptr<const Block>> held_;
  std::vector<int64_t> held_slices_;
  // The same, unless a slice's origin has been confirmed since its last use.
  std::vector<const Block*> in_use_;
  // The slices that have been read from each.
  std::unordered_map<std::shared_ptr<const Origin>, std::vector<int64_t>>
      unconfirmed_;
  int64_t count_ = 0;
  std::vector<RowRun> rows_;
  std::vector<const char*> packed_rows_;
  Gather gather_;

  // Rows that are packed here, not in their chunks.
  char* Scratch(int64_t rows);
  std::shared_ptr<char> scratch_;
  int64_t scratch_rows_ = 0;
  // For each staged item, its row in the scratch.
  std::vector<uint32_t> staged_slots_;
  int64_t next_staged_ = 0;
  std::vector<int64_t> staged_rows_, sorted_rows_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_ROW_FINDER_H_
