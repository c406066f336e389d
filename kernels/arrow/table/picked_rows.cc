#include "kernels/arrow/table/picked_rows.h"

#include "arrow/array.h"
#include "arrow/array/builder_binary.h"
#include "arrow/array/concatenate.h"
#include "arrow/compute/api_vector.h"
#include "arrow/compute/exec.h"
#include "arrow/record_batch.h"
#include "arrow/util/byte_size.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/normalize.h"

namespace tfdata_ext {
namespace {

using Array = std::shared_ptr<arrow::ArrayData>;

arrow::Result<arrow::Datum> Take(const Array& values, const Array& rows) {
  arrow::compute::ExecContext context(DecodePool());
  return arrow::compute::Take(
      values, rows, arrow::compute::TakeOptions::Defaults(), &context);
}

Array Picked(const Array& column, const std::vector<uint32_t>& rows) {
  const auto taken = Take(
      column, arrow::ArrayData::Make(arrow::uint32(), rows.size(),
                                     {nullptr, arrow::Buffer::Wrap(rows)}, 0));
  if (!taken.status().IsNotImplemented()) return Unwrap(taken).array();
  // Take has no kernel for views.
  const auto array = arrow::MakeArray(column);
  arrow::ArrayVector runs;
  for (size_t first = 0, end = 1; first < rows.size(); first = end++) {
    while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
    runs.push_back(array->Slice(rows[first], end - first));
  }
  return Unwrap(arrow::Concatenate(runs, DecodePool()))->data();
}

Array Copied(const Array& array) {
  const arrow::BinaryViewArray views(array);
  arrow::LargeBinaryBuilder builder(DecodePool());
  Check(builder.Reserve(views.length()));
  Check(builder.ReserveData(BytesOfViews(*array)));
  for (const auto view : views)
    view ? builder.UnsafeAppend(*view) : builder.UnsafeAppendNull();
  return Unwrap(builder.Finish())->data();
}

}  // namespace

int64_t BytesOfViews(const arrow::ArrayData& views) {
  const auto* const first = views.GetValues<arrow::BinaryViewType::c_type>(1);
  int64_t bytes = views.length * sizeof(*first);
  for (int64_t row = 0; row < views.length; ++row)
    bytes += views.IsValid(row) ? first[row].size() : 0;
  return bytes;
}

std::shared_ptr<arrow::RecordBatch> PickedRows(
    const arrow::RecordBatch& batch, const std::vector<uint32_t>& rows) {
  Normalizer normalizer;
  arrow::FieldVector fields = batch.schema()->fields();
  std::vector<Array> columns;
  for (const Array& column : batch.column_data()) {
    if (column->length != batch.num_rows())
      throw Error(Error::kDataLoss, "its columns differ in length");
    normalizer.ValidateWhole(*column);
    auto& field = fields[columns.size()];
    columns.push_back(WithoutUnusedEntries(Picked(column, rows), rows.size()));
    field = field->WithType(columns.back()->type);
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), rows.size(), columns);
}

Array WithoutUnusedEntries(Array array, int64_t rows) {
  if (array->type->id() == arrow::Type::BINARY_VIEW &&
      arrow::util::TotalBufferSize(*array) > BytesOfViews(*array) / 4 * 5)
    return Copied(array);
  if (!array->dictionary || array->dictionary->length <= rows) return array;
  const Array indices = array->Copy();
  indices->type =
      static_cast<const arrow::DictionaryType&>(*array->type).index_type();
  indices->dictionary = nullptr;
  const auto taken = Take(array->dictionary, indices);
  return taken.status().IsNotImplemented() ? array : Unwrap(taken).array();
}

}  // namespace tfdata_ext
