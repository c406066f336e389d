#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_ITEMS_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_ITEMS_H_

// The rows of a table, or lists of them, as the items of an IndexedDataset.

#include <memory>
#include <vector>

#include "kernels/arrow/table/block_reader.h"
#include "kernels/core/base/workers.h"
#include "kernels/core/table/table_index.h"
#include "kernels/ops/source/item_source.h"
#include "kernels/ops/source/source_state.h"
#include "kernels/ops/table/conversion.h"

namespace tfdata_ext {

class ListPlan;
class RelatedTables;

// What it refers to must outlive the items.
struct TableView {
  const ConversionPlan& plan;
  const std::vector<FileInfo>& files;
  const std::vector<BlockInfo>& blocks;
  const TableIndex& index;
  SourceState& state;
  bool shuffles;
  bool is_batched;
  // Iterators with one signature and state share what they keep.
  int64_t signature = 0;
  // If set, the plan's outputs are joined with these.
  RelatedTables* related = nullptr;
  // If set, these are the items.
  const ListPlan* lists = nullptr;
};

std::unique_ptr<ItemSource> MakeTableItems(const TableView& table,
                                           Workers* workers);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_TABLE_ITEMS_H_
