#include "kernels/arrow/table/dictionary_column.h"

#include <algorithm>

#include "arrow/array/builder_binary.h"
#include "arrow/array/data.h"
#include "arrow/buffer.h"
#include "arrow/util/bit_util.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"

namespace tfdata_ext {
namespace {

std::shared_ptr<arrow::ArrayData> Copied(const parquet::ByteArray* values,
                                         int32_t count) {
  arrow::LargeBinaryBuilder builder(DecodePool());
  for (int32_t i = 0; i < count; ++i)
    Check(builder.Append(values[i].ptr, values[i].len));
  return Unwrap(builder.Finish())->data();
}

}  // namespace

bool HoldsOnlyIndices(const parquet::ColumnChunkMetaData& chunk) {
  const auto& pages = chunk.encoding_stats();
  const auto holds_indices = [](const parquet::PageEncodingStats& own) {
    return own.page_type == parquet::PageType::DICTIONARY_PAGE ||
           own.encoding == parquet::Encoding::RLE_DICTIONARY ||
           own.encoding == parquet::Encoding::PLAIN_DICTIONARY;
  };
  return !pages.empty() && std::ranges::all_of(pages, holds_indices);
}

std::unique_ptr<DictionaryColumn> DictionaryColumn::Open(
    parquet::RowGroupReader& group, int column) {
  // As libparquet will find, but without reading the chunk.
  if (!HoldsOnlyIndices(*group.metadata()->ColumnChunk(column))) return nullptr;
  auto result = std::make_unique<DictionaryColumn>();
  result->reader_ = group.ColumnWithExposeEncoding(
      column, parquet::ExposedEncoding::DICTIONARY);
  if (result->reader_->GetExposedEncoding() !=
      parquet::ExposedEncoding::DICTIONARY)
    return nullptr;
  return result;
}

std::shared_ptr<arrow::ArrayData> DictionaryColumn::Read(int64_t rows) {
  auto& reader = static_cast<parquet::ByteArrayReader&>(*reader_);
  const std::shared_ptr<arrow::Buffer> buffer =
      Unwrap(arrow::AllocateBuffer(rows * sizeof(int32_t), DecodePool()));
  int32_t* const indices = buffer->mutable_data_as<int32_t>();
  levels_.resize(rows);
  int64_t count = 0, present = 0;
  while (count < rows && reader.HasNext()) {
    const parquet::ByteArray* values = nullptr;
    int32_t value_count = 0;
    int64_t found = 0;
    const int64_t read = reader.ReadBatchWithDictionary(
        rows - count, &levels_[count], nullptr, indices + present, &found,
        dictionary_ ? nullptr : &values, dictionary_ ? nullptr : &value_count);
    if (read == 0) throw Error(Error::kDataLoss, "a page has too few values");
    if (!dictionary_) dictionary_ = Copied(values, value_count);
    count += read;
    present += found;
  }

  std::shared_ptr<arrow::Buffer> validity;
  if (present < count) {
    validity = Unwrap(arrow::AllocateEmptyBitmap(count, DecodePool()));
    // From the end, so that no index is overwritten before it has moved.
    int64_t next = present;
    for (int64_t row = count - 1; row >= 0; --row) {
      const bool is_present = levels_[row] == 1 && next > 0;
      indices[row] = is_present ? indices[--next] : 0;
      if (is_present) arrow::bit_util::SetBit(validity->mutable_data(), row);
    }
  }
  auto array = arrow::ArrayData::Make(
      arrow::dictionary(arrow::int32(), arrow::large_binary()), count,
      {validity, buffer}, count - present);
  array->dictionary = dictionary_ ? dictionary_ : Copied(nullptr, 0);
  return array;
}

}  // namespace tfdata_ext
