#include "kernels/ops/mix/rows.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/ops/window/copy_rows.h"
#include "tensorflow/core/kernels/ragged_tensor_variant.h"

namespace tfdata_ext {
namespace {

void RequireDeclared(bool condition) {
  if (condition) return;
  throw Error(Error::kInvalidArgument,
              "An input of mix gave a tensor that does not fit its "
              "element_spec")
      .Advise("Check the shapes that its map declares.");
}

std::vector<int64_t> ReadSplits(const tf::Tensor& splits) {
  if (splits.dtype() == tf::DT_INT64) return ToVector<int64_t>(splits);
  RequireDeclared(splits.dtype() == tf::DT_INT32);
  const std::vector<int32_t> narrow = ToVector<int32_t>(splits);
  return {narrow.begin(), narrow.end()};
}

// Gives the number of rows.
int64_t ReadColumn(const tf::Tensor& tensor, const RowForm& form, bool is_batch,
                   Rows::Column* column) {
  auto& [values, splits] = *column;
  values = tensor;
  if (tensor.dtype() == tf::DT_VARIANT) {
    RequireDeclared(tensor.dims() == 0);
    const auto* ragged =
        tensor.scalar<tf::Variant>()().get<tf::RaggedTensorVariant>();
    RequireDeclared(ragged);
    values = ragged->values();
    for (const tf::Tensor& own : ragged->nested_splits())
      splits.push_back(ReadSplits(own));
  }
  auto sizes = values.shape().dim_sizes();
  if (!is_batch && splits.empty()) {
    sizes.insert(sizes.begin(), 1);
  } else if (!is_batch) {
    splits.insert(splits.begin(),
                  {0, static_cast<int64_t>(splits[0].size()) - 1});
  }
  RequireDeclared(values.dtype() == form.dtype &&
                  splits.size() <= form.ragged_rank &&
                  splits.size() + sizes.size() == form.shape.size() + 1);

  // The splits may come from a damaged checkpoint.
  int64_t rows = sizes[0];
  for (auto level = splits.rbegin(); level != splits.rend(); ++level) {
    RequireDeclared(!level->empty() && level->front() == 0 &&
                    level->back() == rows &&
                    std::is_sorted(level->begin(), level->end()));
    rows = level->size() - 1;
  }
  auto size = sizes.begin() + 1;
  for (int64_t lists = sizes[0]; splits.size() < form.ragged_rank; ++size) {
    std::vector<int64_t>& even = splits.emplace_back(lists + 1);
    for (int64_t i = 0; i <= lists; ++i) even[i] = i * *size;
    lists = even.back();
  }
  RequireDeclared(
      std::equal(size, sizes.end(), form.shape.begin() + form.ragged_rank));
  return rows;
}

// One tensor of a batch.
class ColumnGather {
 public:
  ColumnGather(const std::vector<const Rows*>& sources,
               const std::vector<Pick>& picks, int index, const RowForm& form,
               tf::Allocator* allocator)
      : picks_(picks),
        form_(form),
        width_(form.width()),
        allocator_(allocator) {
    for (const Rows* rows : sources) columns_.push_back(&rows->column(index));
  }

  tf::Tensor Make() const {
    if (form_.ragged_rank == 0) return Dense();
    return form_.is_ragged() ? Ragged() : Padded();
  }

 private:
  // With the dimensions after the ragged ones.
  tf::Tensor AllocateValues(std::vector<int64_t> shape) const {
    shape.insert(shape.end(), form_.shape.begin() + form_.ragged_rank,
                 form_.shape.end());
    return Allocate(allocator_, form_.dtype, shape);
  }

  tf::Tensor Dense() const {
    tf::Tensor batch = AllocateValues({static_cast<int64_t>(picks_.size())});
    // The size is 0 for strings.
    switch (width_ * tf::DataTypeSize(form_.dtype)) {
      case 1:
        return CopyShortRows<1>(std::move(batch));
      case 2:
        return CopyShortRows<2>(std::move(batch));
      case 4:
        return CopyShortRows<4>(std::move(batch));
      case 8:
        return CopyShortRows<8>(std::move(batch));
    }
    int64_t at = 0;
    for (const auto [source, row] : picks_)
      CopyRows(columns_[source]->values, row, 1, 1, width_, batch, at++);
    return batch;
  }

  template <int64_t kBytes>
  tf::Tensor CopyShortRows(tf::Tensor batch) const {
    std::vector<const char*> starts;
    for (const Rows::Column* column : columns_)
      starts.push_back(static_cast<const char*>(column->values.data()));
    const char* const* from = starts.data();
    char* to = static_cast<char*>(batch.data());
    for (const auto [source, row] : picks_) {
      std::memcpy(to, from[source] + row * kBytes, kBytes);
      to += kBytes;
    }
    return batch;
  }

  // Calls `visit(level, length)` for each list of a row, and gives the range of
  // its values.
  template <typename Visit>
  std::pair<int64_t, int64_t> VisitLists(Pick pick, Visit visit) const {
    int64_t begin = pick.row, end = begin + 1;
    for (int level = 0; level < form_.ragged_rank; ++level) {
      const std::vector<int64_t>& splits = columns_[pick.source]->splits[level];
      for (int64_t i = begin; i < end; ++i)
        visit(level, splits[i + 1] - splits[i]);
      begin = splits[begin];
      end = splits[end];
    }
    return {begin, end};
  }

  tf::Tensor Ragged() const {
    std::vector<std::vector<int64_t>> splits(form_.ragged_rank, {0});
    std::vector<std::pair<int64_t, int64_t>> ranges;
    for (const Pick pick : picks_) {
      ranges.push_back(VisitLists(pick, [&](int level, int64_t length) {
        splits[level].push_back(splits[level].back() + length);
      }));
    }
    tf::Tensor values = AllocateValues({splits.back().back()});
    int64_t at = 0;
    for (size_t i = 0; i < picks_.size(); ++i) {
      const auto [begin, end] = ranges[i];
      CopyRows(columns_[picks_[i].source]->values, begin, 1, end - begin,
               width_, values, at);
      at += end - begin;
    }
    std::vector<tf::Tensor> tensors;
    for (const auto& own : splits) tensors.push_back(ToTensor(own, allocator_));
    return MakeRagged(std::move(values), tensors);
  }

  tf::Tensor Padded() const {
    std::vector<int64_t> sizes(form_.ragged_rank);
    for (const Pick pick : picks_) {
      VisitLists(pick, [&](int level, int64_t length) {
        sizes[level] = std::max(sizes[level], length);
      });
    }
    for (int level = 0; level < form_.ragged_rank; ++level) {
      const int64_t declared = form_.shape[level], step = form_.pad_multiple;
      RequireDeclared(declared < 0 || sizes[level] <= declared);
      sizes[level] =
          declared >= 0
              ? declared
              : SaturatingMultiply(DivideRoundingUp(sizes[level], step), step);
    }
    sizes.insert(sizes.begin(), picks_.size());
    tf::Tensor batch = AllocateValues(sizes);
    CopyRows(PadValue(), 0, /*step=*/0, batch.NumElements(), 1, batch, 0);
    int64_t at = 0;
    for (const auto [source, row] : picks_)
      CopyList(*columns_[source], 0, row, batch, at++);
    return batch;
  }

  tf::Tensor PadValue() const {
    if (form_.dtype == tf::DT_STRING) return tf::Tensor(tf::tstring(form_.pad));
    tf::Tensor value = Allocate(allocator_, form_.dtype, {});
    std::memcpy(value.data(), form_.pad.data(), form_.pad.size());
    return value;
  }

  // From one of a level's lists to the list `at` of the same level of `batch`.
  void CopyList(const Rows::Column& column, int level, int64_t list,
                tf::Tensor& batch, int64_t at) const {
    const int64_t begin = column.splits[level][list],
                  count = column.splits[level][list + 1] - begin;
    at *= batch.dim_size(level + 1);
    if (level + 1 == form_.ragged_rank)
      return CopyRows(column.values, begin, 1, count, width_, batch, at);
    for (int64_t i = 0; i < count; ++i)
      CopyList(column, level + 1, begin + i, batch, at + i);
  }

  std::vector<const Rows::Column*> columns_;
  const std::vector<Pick>& picks_;
  const RowForm& form_;
  const int64_t width_;
  tf::Allocator* const allocator_;
};

}  // namespace

void RowForm::Validate() const {
  Require(dtype == tf::DT_STRING || tf::DataTypeCanUseMemcpy(dtype),
          "Tensors of type ", tf::DataTypeString(dtype), " cannot be batched.");
  Require(0 <= ragged_rank && ragged_rank <= shape.size() &&
              std::count(shape.begin() + ragged_rank, shape.end(), -1) == 0,
          "A ragged rank must take in each unknown dimension, got ",
          ragged_rank, ".");
  Require(pad_multiple == 0 ||
              (pad_multiple > 0 && (dtype == tf::DT_STRING ||
                                    pad.size() == tf::DataTypeSize(dtype))),
          "Padding needs a positive multiple, and the bytes of one value.");
}

int64_t RowForm::width() const {
  int64_t values = 1;
  for (size_t i = ragged_rank; i < shape.size(); ++i)
    values = SaturatingMultiply(values, shape[i]);
  return values;
}

Rows::Rows(std::vector<tf::Tensor> element, const std::vector<RowForm>& forms,
           bool is_batch)
    : element_(std::move(element)), columns_(forms.size()) {
  for (size_t i = 0; i < forms.size(); ++i) {
    const int64_t rows =
        ReadColumn(element_.at(i), forms[i], is_batch, &columns_[i]);
    RequireDeclared((i == 0 || rows == count_) &&
                    rows <= std::numeric_limits<int32_t>::max());
    count_ = rows;
  }
}

std::vector<tf::Tensor> GatherRows(const std::vector<const Rows*>& sources,
                                   const std::vector<Pick>& picks,
                                   const std::vector<RowForm>& forms,
                                   tf::Allocator* allocator) {
  std::vector<tf::Tensor> batch;
  batch.reserve(forms.size());
  for (size_t i = 0; i < forms.size(); ++i)
    batch.push_back(
        ColumnGather(sources, picks, i, forms[i], allocator).Make());
  return batch;
}

}  // namespace tfdata_ext
