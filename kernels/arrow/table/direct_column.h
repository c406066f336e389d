#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_DIRECT_COLUMN_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_DIRECT_COLUMN_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "arrow/type_fwd.h"
#include "kernels/arrow/table/chunk_pages.h"
#include "kernels/core/parquet/column_decoder.h"
#include "parquet/arrow/schema.h"

namespace tfdata_ext {

// A Parquet column as Arrow arrays, by our own ColumnDecoder.
class DirectColumn {
 public:
  // What a top-level field's type allows, whatever its pages.
  struct Kind {
    static std::optional<Kind> Of(const parquet::arrow::SchemaField& field,
                                  const parquet::SchemaDescriptor& schema);
    // Whether this chunk's encodings are known to it, and it gains there.
    bool Suits(const parquet::ColumnChunkMetaData& chunk, int64_t rows) const;

    int leaf;
    std::string name;
    ColumnShape shape;
    std::shared_ptr<arrow::DataType> type, value_type;
  };

  // The references must outlive this. It starts where `pages` has begun.
  DirectColumn(const Kind& kind, ChunkPages& pages,
               const parquet::ReaderProperties& properties);

  // These throw if there are fewer.
  std::shared_ptr<arrow::ArrayData> Read(int64_t rows);
  void Skip(int64_t rows);

 private:
  const Kind& kind_;
  const double values_per_row_;
  const std::unique_ptr<parquet::PageReader> pages_;
  ColumnDecoder decoder_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_DIRECT_COLUMN_H_
