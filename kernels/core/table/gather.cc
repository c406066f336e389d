#include "kernels/core/table/gather.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

// Fewer than kPrefetchDistance, since a list takes several cache lines.
constexpr int kListsAhead = 4;

bool IsTransposed(const Leaf& leaf) {
  int64_t stride = 1;
  for (int axis = int(leaf.tensor_shape.size()) - 1; axis >= 0; --axis) {
    if (leaf.tensor_strides[axis] != stride) return true;
    stride = SaturatingMultiply(stride, leaf.tensor_shape[axis]);
  }
  return false;
}

int64_t FindRun(const Node& node, int64_t index) {
  int64_t low = 0, high = node.width;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (LoadIndex(node.data, node.type, middle) <= index) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

void Gather::Measure(const Leaf& leaf, int column,
                     const std::vector<RowRun>& rows) {
  try {
    MeasureRows(leaf, column, rows);
  } catch (const ValueFault& fault) {
    ThrowForFirstBadRow(fault);
  }
}

void Gather::Write(void* out, int64_t stride) {
  try {
    WriteRows(out, stride);
  } catch (const ValueFault& fault) {
    ThrowForFirstBadRow(fault);
  }
}

inline bool Gather::HoldsValues(const Node* node) const {
  return node->kind > Node::kNull ||
         (node->kind == Node::kDictionary && reads_text_ &&
          node[1].kind > Node::kNull);
}

void Gather::MeasureRows(const Leaf& leaf, int column,
                         const std::vector<RowRun>& rows) {
  leaf_ = &leaf;
  column_ = column;
  rows_ = &rows;
  uneven_levels_ = leaf.UnevenLevels();
  value_size_ = SizeOf(leaf.dtype);
  is_transposed_ = IsTransposed(leaf);
  reads_text_ = leaf.coding || leaf.ReadsStrings();
  charged_bytes_ = 0;
  runs_.clear();
  if (splits_.size() < uneven_levels_) splits_.resize(uneven_levels_);
  for (int level = 0; level < uneven_levels_; ++level)
    splits_[level].assign(1, 0);

  int64_t row_count = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Node* node = rows[i].chunk->column(column);
    row_count += rows[i].count;
    if (HoldsValues(node)) {  // A plain column, which is the usual case.
      runs_.emplace_back() = {node, rows[i].start, rows[i].count};
      continue;
    }
    if (i % kPrefetchDistance == 0) {
      // Together, so that their misses overlap.
      for (size_t j = i;
           j < std::min<size_t>(i + kPrefetchDistance, rows.size()); ++j) {
        Prefetch(rows[j].chunk->column(column), rows[j].start);
      }
    }
    Visit(node, rows[i].start, rows[i].count, 0);
  }
  FindShape(row_count);
}

void Gather::Visit(const Node* node, int64_t start, int64_t count, int depth) {
  if (count == 0) return;
  if (node->kind == Node::kNull) return VisitNulls(count, depth);
  if (HoldsValues(node)) return AddValues(node, start, count);
  if (!node->validity) return VisitPresent(node, start, count, depth);
  for (const int64_t end = start + count; start < end;) {
    const bool present = Bit(node->validity, node->offset + start);
    int64_t stop = start + 1;
    while (stop < end && Bit(node->validity, node->offset + stop) == present)
      ++stop;
    if (present) {
      VisitPresent(node, start, stop - start, depth);
    } else {
      VisitNulls(stop - start, depth);
    }
    start = stop;
  }
}

void Gather::VisitPresent(const Node* node, int64_t start, int64_t count,
                          int depth) {
  const int64_t first = node->offset + start;
  if (node->kind == Node::kStruct) {
    Visit(node + 1, first, count, depth);
  } else if (node->kind == Node::kDictionary) {
    for (int64_t i = first; i < first + count; ++i) {
      Visit(node + 1, EntryAt(*node, i), 1, depth);
    }
  } else if (node->kind == Node::kRunEnds) {
    int64_t run = FindRun(*node, first);
    for (int64_t i = first; i < first + count; ++i) {
      CheckRange(run, 1, node->width);
      run += LoadIndex(node->data, node->type, run) <= i;
      CheckRange(run, 1, node->width);
      Visit(node + 1, run, 1, depth);
    }
  } else {
    VisitLists(node, first, count, depth);
  }
}

void Gather::VisitLists(const Node* node, int64_t first, int64_t count,
                        int depth) {
  const bool transposes =
      is_transposed_ && depth + 1 == leaf_->dimensions.size();
  if (node->kind == Node::kFixedList && !transposes &&
      CheckedLength(node->width, depth) == node->width) {
    AddLists(count, node->width, depth);
    return Visit(node + 1, first * node->width, count * node->width, depth + 1);
  }
  // Lists that follow each other in the child are visited as one run.
  int64_t run_begin = 0, run_end = 0;
  for (int64_t i = first; i < first + count; ++i) {
    int64_t begin = i * node->width, length = node->width;
    if (node->kind != Node::kFixedList) {
      begin = LoadIndex(node->data, node->type, i);
      length = node->kind == Node::kList
                   ? LoadIndex(node->data, node->type, i + 1) - begin
                   : LoadIndex(node->extra, node->type, i);
      CheckRange(begin, length, node->limit);
    }
    length = CheckedLength(length, depth);
    AddLists(1, length, depth);
    if (transposes && length == leaf_->dimensions[depth].size) {
      VisitTensor(node + 1, begin, 0);
      continue;
    }
    if (begin != run_end) {
      Visit(node + 1, run_begin, run_end - run_begin, depth + 1);
      run_begin = begin;
    }
    run_end = begin + length;
  }
  Visit(node + 1, run_begin, run_end - run_begin, depth + 1);
}

void Gather::VisitTensor(const Node* node, int64_t start, int axis) {
  if (axis == leaf_->tensor_shape.size())
    return Visit(node, start, 1, leaf_->dimensions.size());
  for (int64_t i = 0; i < leaf_->tensor_shape[axis]; ++i) {
    VisitTensor(node, start + i * leaf_->tensor_strides[axis], axis + 1);
  }
}

void Gather::VisitNulls(int64_t count, int depth) {
  if (count == 0) return;
  if (depth == leaf_->dimensions.size()) return AddValues(nullptr, 0, count);
  const Dimension& dimension = leaf_->dimensions[depth];
  if (!dimension.is_fixed && !leaf_->TakesNulls())
    throw ValueFault::Null(*leaf_);
  const bool has_items = leaf_->IsUniform(depth) || leaf_->marks_nulls;
  const int64_t length = has_items ? std::max<int64_t>(dimension.size, 0) : 0;
  AddLists(count, length, depth);
  VisitNulls(SaturatingMultiply(count, length), depth + 1);
}

int64_t Gather::CheckedLength(int64_t length, int depth) const {
  const int64_t size = leaf_->dimensions[depth].size;
  if (size == Dimension::kFree || length == size) return length;
  if (length > size && leaf_->truncates) return size;
  if (length < size && !leaf_->IsUniform(depth)) return length;
  throw ValueFault{"has a list of " + std::to_string(length) +
                       " items where its shape has " + std::to_string(size) +
                       ",",
                   "Pass Column(\"" + leaf_->label + "\", shape=..., " +
                       (length > size ? "truncate=True" : "pad=...") +
                       "), or another shape."};
}

void Gather::AddLists(int64_t count, int64_t length, int depth) {
  if (depth >= uneven_levels_) return;
  Charge(count, sizeof(int64_t));
  std::vector<int64_t>& splits = splits_[depth];
  for (int64_t i = 0; i < count; ++i)
    splits.push_back(SaturatingAdd(splits.back(), length));
}

void Gather::AddValues(const Node* node, int64_t start, int64_t count) {
  // Views and dictionaries can repeat their child without bound.
  Charge(1, std::max<int64_t>(SaturatingMultiply(count, value_size_),
                              sizeof(ValueRun)));
  runs_.emplace_back() = {node, start, count};
}

void Gather::Charge(int64_t count, int64_t bytes_each) {
  charged_bytes_ =
      SaturatingAdd(charged_bytes_, SaturatingMultiply(count, bytes_each));
  if (charged_bytes_ <= max_bytes_) return;
  throw Error(Error::kInvalidArgument, "a batch of column \"", leaf_->label,
              "\" is over the limit of ", max_bytes_ >> 30, " GiB")
      .At(*rows_->front().chunk->file)
      .Advise("Use a smaller batch_size or shape.");
}

void Gather::FindShape(int64_t row_count) {
  const int levels = leaf_->dimensions.size();
  extents_.resize(levels);
  for (int level = 0; level < levels; ++level) {
    extents_[level] = leaf_->dimensions[level].size;
    if (extents_[level] != Dimension::kFree || !leaf_->is_dense) continue;
    const std::vector<int64_t>& splits = splits_[level];
    int64_t longest = 0;
    for (size_t i = 1; i < splits.size(); ++i)
      longest = std::max(longest, splits[i] - splits[i - 1]);
    if (!leaf_->pad &&
        SaturatingMultiply(longest, splits.size() - 1) != splits.back()) {
      throw ValueFault{"has lists of different lengths, so no dense shape,",
                       "Pass Column(\"" + leaf_->label +
                           "\", pad=...), or leave out shape."};
    }
    const int64_t multiple = leaf_->pad ? leaf_->pad_multiple : 1;
    extents_[level] =
        SaturatingMultiply(DivideRoundingUp(longest, multiple), multiple);
  }

  const int rank = ragged_rank();
  shape_.assign(1, rank ? splits_[rank - 1].back() : row_count);
  shape_.insert(shape_.end(), extents_.begin() + rank, extents_.end());
  if (!leaf_->tensor_shape.empty()) {
    shape_.pop_back();
    shape_.insert(shape_.end(), leaf_->tensor_shape.begin(),
                  leaf_->tensor_shape.end());
  }
  int64_t values = 1;
  for (int64_t size : shape_) values = SaturatingMultiply(values, size);
  charged_bytes_ = 0;
  Charge(values, value_size_);
}

void Gather::WriteRows(void* out, int64_t stride) {
  if (std::count(shape_.begin(), shape_.end(), 0)) return;
  if (!leaf_->operands.empty()) return WriteFromOperands(out, stride);
  if (!leaf_->pad || uneven_levels_ == 0) {
    return WriteValues(*leaf_, runs_.data(), runs_.size(), out, stride);
  }
  item_sizes_.assign(extents_.size(), 1);
  for (int level = extents_.size() - 1; level > 0; --level) {
    item_sizes_[level - 1] = item_sizes_[level] * extents_[level];
  }
  next_run_ = 0;
  char* next = static_cast<char*>(out);
  for (int64_t row = 0; row < shape_[0]; ++row)
    next = WritePadded(0, row, next);
}

void Gather::WriteFromOperands(void* out, int64_t stride) {
  const int64_t rows = shape_[0], size = SizeOf(leaf_->derivation->reads);
  const int operands = leaf_->operands.size();
  if (!operand_gather_) operand_gather_ = std::make_unique<Gather>(max_bytes_);
  operand_values_.resize(
      std::max<size_t>(operand_values_.size(), operands * rows * size));
  for (int i = 0; i < operands; ++i) {
    const auto [leaf, column] = leaf_->operands[i];
    operand_gather_->Measure(*leaf, column, *rows_);
    operand_gather_->Write(&operand_values_[i * rows * size]);
  }
  for (int64_t row = 0; row < rows; row += Derivation::kMaxValues) {
    const int64_t count = std::min(rows - row, Derivation::kMaxValues);
    out = WriteDerived(*leaf_,
                       {&operand_values_[row * size], count, operands, rows},
                       out, stride);
  }
}

// Returns the end of what it wrote.
char* Gather::WritePadded(int depth, int64_t list, char* out) {
  const int64_t begin = splits_[depth][list], end = splits_[depth][list + 1];
  if (depth + 1 < uneven_levels_) {
    for (int64_t item = begin; item < end; ++item)
      out = WritePadded(depth + 1, item, out);
  } else {
    const int64_t count = (end - begin) * item_sizes_[depth];
    WriteNextValues(count, out);
    out += count * value_size_;
  }
  const int64_t padding =
      (extents_[depth] - (end - begin)) * item_sizes_[depth];
  WritePadding(*leaf_, out, padding);
  return out + padding * value_size_;
}

void Gather::WriteNextValues(int64_t count, void* out) {
  while (count > 0) {
    if (next_run_ % kPrefetchDistance == 0) {
      // One touch of each of the lists ahead, so that their page-table walks
      // overlap.
      const size_t first = next_run_ + kPrefetchDistance,
                   end = std::min(first + kPrefetchDistance, runs_.size());
      for (size_t i = first; i < end; ++i)
        Prefetch(runs_[i].node, runs_[i].start);
    }
    if (next_run_ + kListsAhead < runs_.size())
      Prefetch(runs_[next_run_ + kListsAhead]);
    ValueRun& run = runs_[next_run_];
    const ValueRun part = {run.node, run.start, std::min(run.count, count)};
    WriteValues(*leaf_, &part, 1, out, 1);
    out = static_cast<char*>(out) + part.count * value_size_;
    count -= part.count;
    run.start += part.count;
    run.count -= part.count;
    next_run_ += run.count == 0;
  }
}

// The fast loops do not track rows, so each row is tried again alone.
void Gather::ThrowForFirstBadRow(const ValueFault& fault) const {
  const auto error = [&](const ValueFault& fault, const RowRun& row) {
    return Error(Error::kInvalidArgument, "column \"", leaf_->label, "\" ",
                 fault.problem, " at row ", row.chunk->RowInFile(row.start))
        .At(*row.chunk->file)
        .Advise(fault.advice);
  };
  Gather single(max_bytes_);
  std::vector<RowRun> row(1);
  std::vector<std::max_align_t> scratch;
  for (const RowRun& run : *rows_) {
    for (int64_t i = 0; i < run.count; ++i) {
      row[0] = {run.chunk, run.start + i, 1};
      try {
        single.MeasureRows(*leaf_, column_, row);
        scratch.resize(single.charged_bytes_ / sizeof(scratch[0]) + 1);
        single.WriteRows(scratch.data(), 1);
      } catch (const ValueFault& row_fault) {
        throw error(row_fault, row[0]);
      }
    }
  }
  throw error(fault, rows_->front());
}

}  // namespace tfdata_ext
