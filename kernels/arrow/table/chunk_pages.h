#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_CHUNK_PAGES_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_CHUNK_PAGES_H_

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/arrow/table/chunk_bytes.h"
#include "kernels/arrow/table/table_file.h"
#include "kernels/core/base/error.h"
#include "kernels/core/parquet/column_decoder.h"
#include "parquet/column_reader.h"
#include "parquet/metadata.h"

namespace tfdata_ext {

// Where a column chunk is in its file.
Span BytesOf(const parquet::ColumnChunkMetaData& chunk);

// The pages that a range of rows needs of one column chunk: from the one that
// holds its first row, with the dictionary only if they use it.
class ChunkPages {
 public:
  // Which pages stay valid after the next has been read.
  enum Keeping { kKeepsNone, kKeepsDictionary, kKeepsAll };

  // The references must outlive this. `held` is for a whole chunk of a store.
  ChunkPages(const InputFile& file, const parquet::FileMetaData& metadata,
             int group, int column, const RowRange& range, HeldBytes held = {});

  const parquet::ColumnChunkMetaData& chunk() const { return *chunk_; }
  int64_t group_rows() const { return group_rows_; }
  double values_per_row() const {
    return std::max(1.0 * chunk_->num_values() / (group_rows_ + 1e-9), 1.0);
  }

  // For a store: lists what to fetch next, and give to Hold, until there is
  // nothing. Several columns can so wait for their requests together.
  void ListWanted(std::vector<arrow::io::ReadRange>* out);
  void Hold(int64_t offset, ChunkBytes::Bytes bytes) {
    bytes_.Hold(offset, std::move(bytes));
  }

  // Moves to the first page. Returns how many of its rows precede the range.
  int64_t Begin();
  // From that page on. It must not outlive this.
  std::unique_ptr<parquet::PageReader> MakeReader(
      const parquet::ReaderProperties& properties,
      Keeping keeping = kKeepsNone);
  // Of one of its pages. Nothing if the levels are in the obsolete encoding.
  std::optional<PageContents> ContentsOf(const parquet::Page& page) const;
  // Parquet's readers reword what they catch, which would make it damage.
  void RethrowFault() const {
    if (fault_) throw *fault_;
  }
  // Leaves what it has learnt and fetched to later ranges.
  void Finish();

 private:
  class Reader;

  // In lists, a page's header does not tell its rows.
  bool is_flat() const { return column_.max_repetition_level() == 0; }
  // The place after a page of a flat column, or after one with no values.
  PageStart After(PageStart page, const PageHeader& header) const;
  // Moves past the next page if it has no row of the range, and says so.
  bool PassesOver(const PageHeader& header);
  void MapWholeChunk();
  int64_t EstimatedEnd(PageStart from) const;

  const RowRange& range_;
  const parquet::ColumnDescriptor& column_;
  const std::unique_ptr<parquet::ColumnChunkMetaData> chunk_;
  const ChunkKey key_;
  const bool is_remote_;
  const int64_t group_rows_;
  const bool is_always_compressed_;
  ChunkBytes bytes_;
  // The next page to read.
  PageStart next_;
  PageHeader last_passed_;
  // The pages found to begin with a row.
  std::vector<PageStart> found_;
  // Once it has been read.
  Span dictionary_ = {0, 0};
  // Of the last page that was read.
  bool uses_dictionary_ = false;
  std::optional<Error> fault_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_CHUNK_PAGES_H_
