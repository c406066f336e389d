#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_BLOCK_READER_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_BLOCK_READER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kernels/arrow/table/memory_table.h"
#include "kernels/arrow/table/page_memory.h"
#include "kernels/core/base/pages.h"
#include "kernels/core/order/span.h"
#include "kernels/core/table/column.h"
#include "kernels/core/table/plan.h"
#include "kernels/core/table/row_layout.h"

namespace tfdata_ext {

// What a file needs for one leaf, beyond the plan. Saved graphs hold the kinds'
// numbers.
struct Adjustment {
  enum Kind {
    kScale,  // Stored times are multiplied by `scale`, or divided by `-scale`.
    // These are not stored, but come from a folder's name or from metadata.
    kNull,
    kSequence,  // `first` + row * `scale`.
    kText,
    kReal,     // The double that has the bits of `first`.
    kDecimal,  // The 16 bytes of `text`, over 10^`scale`.
  };

  Kind kind;
  int64_t first;
  int64_t scale;
  std::string text;
};

struct FileInfo {
  enum Format { kMemory, kIpc, kParquet };

  const ColumnPath& PathOf(int index, const Leaf& leaf) const {
    return stored_paths ? (*stored_paths)[index] : leaf.path;
  }

  std::string path;
  Format format;
  int64_t digest;
  // By leaf.
  std::map<int, Adjustment> adjustments;
  // Likewise, if the file's names are not its table's.
  std::shared_ptr<const std::vector<ColumnPath>> stored_paths;
};

struct BlockInfo {
  int64_t file;
  // Among the file's row groups or record batches.
  int64_t index;
  int64_t first_row;
  int64_t rows;
};

// Reads and validates blocks, from any number of threads.
class BlockReader {
 public:
  struct Packing {
    const RowLayout& layout;
    SparePages& pages;
  };

  struct Request {
    // Of the block. Part of a Parquet row group is best read in equal slices
    // and in order, unless `starts` is set.
    Span rows;
    // With this, it packs what it can.
    const Packing* packing = nullptr;
    // If set, the result holds only the rows that it lists: those chosen among
    // these rows of the block, counted from the first of these.
    std::function<std::vector<uint32_t>(Span)> choose;
    // If set, the rows are a RowRange.
    PageStarts* starts = nullptr;
    FetchedAhead* fetched = nullptr;
    bool is_continued = false;
    // If set, it is raised by the bytes that were decoded for the result.
    int64_t* bytes = nullptr;
    // Whether batches may point into what is decoded from Parquet. Other
    // formats may be mapped, or be the user's memory, and so may change.
    bool lends = false;
  };

  // The arguments must outlive the reader and its blocks. The last is as in
  // ReadOptions.
  static std::unique_ptr<BlockReader> Make(const std::vector<FileInfo>& files,
                                           const std::vector<Leaf>& leaves,
                                           const MemoryTable* table,
                                           bool reads_in_place = false);
  virtual ~BlockReader() = default;

  // These throw an Error that names the file.
  std::shared_ptr<const Block> Read(const BlockInfo& block) {
    return Read(block, {{0, block.rows}});
  }
  virtual std::shared_ptr<const Block> Read(const BlockInfo& block,
                                            const Request& request) = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_BLOCK_READER_H_
