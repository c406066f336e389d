#include "kernels/ops/table/table_plan.h"

namespace tfdata_ext {
namespace {

const Message& OfKnownVersion(const Message& plan) {
  const int64_t version = plan["version"].Integer();
  Require(version <= TablePlan::kVersion, "The plan is of version ", version,
          ", and this release reads up to version ", TablePlan::kVersion,
          ". Install a newer tfdata_ext.");
  return plan;
}

int64_t Count(const Message& plan, const char* name) {
  const int64_t count = plan[name].Integer();
  Require(count >= 0, name, " must be at least 0, got ", count, ".");
  return count;
}

tf::TTypes<int64_t>::ConstMatrix Matrix(const Message& plan,
                                        const PlanTensors& tensors,
                                        const char* name, int columns) {
  const tf::Tensor& matrix = tensors.Get(plan[name], tf::DT_INT64, 2);
  Require(matrix.dim_size(1) == columns, name, " must have ", columns,
          " columns.");
  return matrix.matrix<int64_t>();
}

tf::TTypes<tf::tstring>::UnalignedConstFlat Texts(const Message& number,
                                                  const PlanTensors& tensors) {
  return tensors.Get(number, tf::DT_STRING, 1).unaligned_flat<tf::tstring>();
}

}  // namespace

TablePlan::TablePlan(const Message& plan, const PlanTensors& tensors,
                     bool is_in_memory)
    : conversion(OfKnownVersion(plan), tensors),
      is_addressable(plan.Flag("addressable")),
      pool_bytes(Count(plan, "pool_bytes")),
      first_row_(Count(plan, "first_row")),
      row_count_(Count(plan, "row_count")),
      row_map_(tensors.Get(plan["row_map"], tf::DT_INT64, 1)),
      row_map_is_flags_(plan.Flag("row_map_is_flags")) {
  ReadFiles(plan, tensors, is_in_memory);
  ReadAdjustments(plan, tensors);
  for (const Message& own : plan.List("stored_paths")) ReadStoredPaths(own);
  ReadBlocks(plan, tensors);
}

// "files" has, for each of "paths": format, digest.
void TablePlan::ReadFiles(const Message& plan, const PlanTensors& tensors,
                          bool is_in_memory) {
  const auto paths = Texts(plan["paths"], tensors);
  const auto rows = Matrix(plan, tensors, "files", 2);
  Require(rows.dimension(0) == paths.size(),
          "files must have a row for each path.");
  for (int64_t i = 0; i < paths.size(); ++i) {
    const int64_t format = rows(i, 0);
    Require(is_in_memory
                ? format == FileInfo::kMemory
                : format == FileInfo::kIpc || format == FileInfo::kParquet,
            "File ", i, " cannot have the format ", format, ".");
    files.push_back(
        {paths(i), static_cast<FileInfo::Format>(format), rows(i, 1)});
  }
}

// "adjustments" has, for each of "adjustment_texts": file, leaf, kind, first,
// scale.
void TablePlan::ReadAdjustments(const Message& plan,
                                const PlanTensors& tensors) {
  const auto texts = Texts(plan["adjustment_texts"], tensors);
  const auto rows = Matrix(plan, tensors, "adjustments", 5);
  Require(rows.dimension(0) == texts.size(),
          "adjustments must have a row for each text.");
  for (int64_t i = 0; i < rows.dimension(0); ++i) {
    const uint64_t file = rows(i, 0), index = rows(i, 1), kind = rows(i, 2);
    Require(file < files.size() && index < conversion.leaves.size() &&
                kind <= Adjustment::kDecimal,
            "Adjustment ", i, " is out of range.");
    Require(kind != Adjustment::kDecimal ||
                (texts(i).size() == 16 && 0 <= rows(i, 4) && rows(i, 4) <= 38),
            "Adjustment ", i, " is no decimal of 128 bits.");
    const Leaf& leaf = conversion.leaves[index];
    Require(
        kind <= Adjustment::kNull || (leaf.dimensions.empty() &&
                                      leaf.Accepts(kind == Adjustment::kText)),
        "Adjustment ", i, " does not fit its leaf.");
    files[file].adjustments[index] = {static_cast<Adjustment::Kind>(kind),
                                      rows(i, 3), rows(i, 4), texts(i)};
  }
}

// The "files" that know the leaves by other "paths" than their table does.
void TablePlan::ReadStoredPaths(const Message& group) {
  auto paths = std::make_shared<std::vector<ColumnPath>>();
  for (const Message& names : group["paths"].List()) {
    ColumnPath& path = paths->emplace_back();
    for (const Message& name : names.List()) path.push_back(name.Text());
    Require(!path.empty(), "A stored path must name a column.");
  }
  Require(paths->size() == conversion.leaves.size(),
          "stored_paths must have a path for each leaf.");
  for (const uint64_t file : group.Integers("files")) {
    Require(file < files.size(), "stored_paths has no file ", file, ".");
    files[file].stored_paths = paths;
  }
}

// "blocks" has: file, index in the file, rows, decoded bytes. "row_bytes" has
// the size of a row of each, with all columns.
void TablePlan::ReadBlocks(const Message& plan, const PlanTensors& tensors) {
  const auto matrix = Matrix(plan, tensors, "blocks", 4);
  std::vector<int64_t> row_bytes(matrix.dimension(0));
  if (const Message* number = plan.Find("row_bytes"))
    row_bytes = ToVector<int64_t>(tensors.Get(*number, tf::DT_INT64, 1));
  Require(row_bytes.size() == matrix.dimension(0),
          "row_bytes must have an entry for each block.");
  std::vector<int64_t> file_rows(files.size());
  for (int64_t i = 0; i < matrix.dimension(0); ++i) {
    const int64_t file = matrix(i, 0), index = matrix(i, 1),
                  rows = matrix(i, 2), bytes = matrix(i, 3);
    Require(0 <= file && file < files.size() && index >= 0 && bytes >= 0 &&
                row_bytes[i] >= 0 && rows > 0 &&
                rows < kInt64Max - stored_rows_,
            "Block ", i, " is out of range.");
    blocks.push_back({file, index, file_rows[file], rows});
    file_rows[file] += rows;
    stored_rows_ += rows;
    block_sizes.push_back(
        {rows, bytes, files[file].format == FileInfo::kParquet, row_bytes[i]});
  }
}

RowSelection TablePlan::Selection() const {
  const auto map = row_map_.vec<int64_t>();
  if (map.size() == 0)
    return RowSelection::Range(first_row_, row_count_, stored_rows_);
  if (row_map_is_flags_) {
    return RowSelection::Flagged(first_row_,
                                 reinterpret_cast<const uint64_t*>(map.data()),
                                 map.size(), row_count_, stored_rows_);
  }
  Require(map.size() == row_count_, "row_map must hold row_count rows.");
  return RowSelection::Listed(map.data(), row_count_, stored_rows_);
}

}  // namespace tfdata_ext
