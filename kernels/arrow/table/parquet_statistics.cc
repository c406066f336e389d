#include <map>

#include "arrow/array/builder_base.h"
#include "arrow/array/builder_primitive.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "arrow/scalar.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/table_file.h"
#include "parquet/arrow/reader.h"
#include "parquet/file_reader.h"
#include "parquet/statistics.h"

namespace tfdata_ext {
namespace {

std::shared_ptr<arrow::Array> ArrayOf(const arrow::ScalarVector& values) {
  std::shared_ptr<arrow::DataType> type = arrow::null();
  for (const auto& value : values) type = value ? value->type : type;
  const auto builder = Unwrap(arrow::MakeBuilder(type));
  for (const auto& value : values)
    Check(value ? builder->AppendScalar(*value) : builder->AppendNull());
  return Unwrap(builder->Finish());
}

// `column` is -1 for one that has no statistics of its own.
void AddStatistics(const parquet::FileMetaData& metadata, int column,
                   arrow::ArrayVector* arrays) {
  const int groups = metadata.num_row_groups();
  arrow::ScalarVector least(groups), greatest(groups), nulls(groups);
  for (int i = 0; i < groups && column >= 0; ++i) {
    // Null also where the writer is known to have got them wrong.
    const auto statistics =
        metadata.RowGroup(i)->ColumnChunk(column)->statistics();
    if (!statistics) continue;
    if (statistics->HasNullCount())
      nulls[i] = arrow::MakeScalar(statistics->null_count());
    if (statistics->HasMinMax() && !parquet::arrow::StatisticsAsScalars(
                                        *statistics, &least[i], &greatest[i])
                                        .ok())
      least[i] = greatest[i] = nullptr;
  }
  for (const auto* values : {&least, &greatest, &nulls})
    arrays->push_back(ArrayOf(*values));
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> ParquetStatistics(
    const InputFile& file, const std::vector<ColumnPath>& columns) {
  const auto metadata = parquet::ReadMetaData(file.stream());
  const parquet::SchemaDescriptor& schema = *metadata->schema();
  std::map<std::string, int> plain;
  for (int i = 0; i < schema.num_columns(); ++i) {
    const parquet::schema::Node& root = *schema.GetColumnRoot(i);
    if (root.is_primitive() && !root.is_repeated()) plain[root.name()] = i;
  }
  arrow::ArrayVector arrays;
  for (const ColumnPath& column : columns) {
    const auto found = plain.find(column[0]);
    AddStatistics(*metadata, found == plain.end() ? -1 : found->second,
                  &arrays);
  }
  arrow::FieldVector fields;
  for (const auto& array : arrays)
    fields.push_back(arrow::field("", array->type()));
  return arrow::RecordBatch::Make(arrow::schema(fields),
                                  metadata->num_row_groups(), arrays);
}

}  // namespace tfdata_ext
