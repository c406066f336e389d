// Ext>TimeseriesDataset: windows over loaded columns, series by series.

#include <algorithm>
#include <cstring>

#include "kernels/ops/source/indexed_dataset.h"

namespace tfdata_ext {
namespace {

// The count of an output that is one row, with no time axis.
constexpr int64_t kSingleRow = 0;

class TimeseriesDataset : public IndexedDataset {
 public:
  explicit TimeseriesDataset(tf::OpKernelContext* ctx);

 protected:
  std::unique_ptr<ItemSource> MakeSource(Workers*) const override;

 private:
  class Reader;

  // Rows `offset + j * stride` of `column`, counted from a window's start.
  struct Output {
    const tf::Tensor* column;
    int64_t offset;
    int64_t count;
  };

  // Returns the last row at which a window may start.
  int64_t ReadOutputs();

  const int64_t shift_;
  const int64_t stride_;
  std::vector<Output> outputs_;
  // By series, the row at which its first window starts, and the windows
  // before.
  const int64_t* first_rows_;
  std::vector<int64_t> window_bounds_ = {0};
};

class TimeseriesDataset::Reader : public ItemReader {
 public:
  explicit Reader(const TimeseriesDataset& dataset) : dataset_(dataset) {}

  void Clear() override { starts_.clear(); }

  int64_t Add(const std::vector<Span>& items, std::set<int64_t>*) override {
    const std::vector<int64_t>& bounds = dataset_.window_bounds_;
    const size_t before = starts_.size();
    for (const Span& span : items) {
      int64_t series = FindInterval(bounds, span.begin);
      for (int64_t window = span.begin; window < span.end; ++window) {
        series += window == bounds[series + 1];
        starts_.push_back(dataset_.first_rows_[series] +
                          (window - bounds[series]) * dataset_.shift_);
      }
    }
    return starts_.size() - before;
  }

  std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                               bool as_batch) override {
    std::vector<tf::Tensor> tensors;
    for (const Output& output : dataset_.outputs_) {
      const tf::Tensor& column = *output.column;
      auto shape = column.shape().dim_sizes();
      shape.erase(shape.begin());
      if (output.count != kSingleRow) shape.insert(shape.begin(), output.count);
      if (as_batch) shape.insert(shape.begin(), starts_.size());
      tf::Tensor& tensor =
          tensors.emplace_back(Allocate(allocator, column.dtype(), shape));
      if (tensor.NumElements() == 0) continue;

      const int64_t width = column.NumElements() / column.dim_size(0);
      if (column.dtype() == tf::DT_STRING) {
        Copy<tf::tstring>(output, width, &tensor);
      } else if (const int size = tf::DataTypeSize(column.dtype());
                 size % 4 == 0) {
        Copy<uint32_t>(output, width * size / 4, &tensor);
      } else {
        Copy<uint8_t>(output, width * size, &tensor);
      }
    }
    return tensors;
  }

 private:
  // A row is `width` units.
  template <typename Unit>
  void Copy(const Output& output, int64_t width, tf::Tensor* tensor) const {
    const Unit* rows =
        static_cast<const Unit*>(output.column->data()) + output.offset * width;
    Unit* out = static_cast<Unit*>(tensor->data());
    const int64_t count = std::max<int64_t>(output.count, 1),
                  stride = dataset_.stride_;
    const int64_t prefetched =
        std::min<int64_t>(count * width * sizeof(Unit), 512);
    for (size_t i = 0; i < starts_.size(); ++i) {
      // The start of a later window. The processor fetches the rest by itself.
      const auto* later = reinterpret_cast<const char*>(
          rows + starts_[std::min(i + 2, starts_.size() - 1)] * width);
      for (int64_t byte = 0; byte < prefetched; byte += 64)
        __builtin_prefetch(later + byte);
      const Unit* window = rows + starts_[i] * width;
      if (width == 1 && (stride > 1 || count == 1)) {
        for (int64_t j = 0; j < count; ++j) *out++ = window[j * stride];
      } else if (stride == 1) {
        out = std::copy_n(window, count * width, out);
      } else {
        for (int64_t j = 0; j < count; ++j)
          out = std::copy_n(window + j * stride * width, width, out);
      }
    }
  }

  const TimeseriesDataset& dataset_;
  std::vector<int64_t> starts_;
};

TimeseriesDataset::TimeseriesDataset(tf::OpKernelContext* ctx)
    : IndexedDataset(ctx),
      shift_(Integer("shift", 1)),
      stride_(Integer("stride", 1)) {
  const int64_t last_start = ReadOutputs();
  const auto first_rows = Input("first_rows", 1).vec<int64_t>();
  const auto counts = Input("window_counts", 1).vec<int64_t>();
  Require(counts.size() == first_rows.size(),
          "first_rows and window_counts must have one length.");
  first_rows_ = first_rows.data();
  for (int64_t i = 0; i < counts.size(); ++i) {
    Require(first_rows(i) >= 0 && counts(i) > 0 &&
                counts(i) < kInt64Max - window_bounds_.back() &&
                SaturatingAdd(first_rows(i),
                              SaturatingMultiply(counts(i) - 1, shift_)) <=
                    last_start,
            "The windows of series ", i, " do not fit the columns.");
    window_bounds_.push_back(window_bounds_.back() + counts(i));
  }
  if (window_bounds_.back() > 0) segments_.Add(window_bounds_.back(), 0);
  is_in_memory_ = true;
}

int64_t TimeseriesDataset::ReadOutputs() {
  const std::vector<tf::Tensor>& columns = InputList("columns");
  const auto indices = Attr<std::vector<int64_t>>("output_columns");
  const auto offsets = Attr<std::vector<int64_t>>("output_offsets");
  const auto counts = Attr<std::vector<int64_t>>("output_counts");
  const size_t size = output_dtypes().size();
  Require(
      indices.size() == size && offsets.size() == size && counts.size() == size,
      "output_columns, output_offsets and output_counts must have ", size,
      " entries.");
  int64_t last_start = kInt64Max - 1;
  for (size_t i = 0; i < size; ++i) {
    Require(0 <= indices[i] && indices[i] < columns.size() && offsets[i] >= 0 &&
                counts[i] >= 0,
            "Output ", i, " is out of range.");
    const tf::Tensor& column = columns[indices[i]];
    Require(column.dims() > 0 && column.dtype() == output_dtypes()[i] &&
                (column.dtype() == tf::DT_STRING ||
                 tf::DataTypeCanUseMemcpy(column.dtype())),
            "Output ", i,
            " needs a column of numbers or strings of its own type.");
    const int64_t reach = SaturatingAdd(
        offsets[i],
        SaturatingMultiply(std::max<int64_t>(counts[i] - 1, 0), stride_));
    last_start = std::min(last_start, column.dim_size(0) - 1 - reach);
    outputs_.push_back({&column, offsets[i], counts[i]});
  }
  return last_start;
}

std::unique_ptr<ItemSource> TimeseriesDataset::MakeSource(Workers*) const {
  return std::make_unique<LoadedItems<Reader, TimeseriesDataset>>(*this);
}

REGISTER_INDEXED_DATASET_OP("Ext>TimeseriesDataset")
    // Each is [rows, ...], with every series in one piece and in order.
    .Input("columns: column_types")
    // For each series that has windows.
    .Input("first_rows: int64")
    .Input("window_counts: int64")
    .Input("shift: int64")
    .Input("stride: int64")
    .Attr("column_types: list(type) >= 1")
    // For each output, the fields of Output.
    .Attr("output_columns: list(int)")
    .Attr("output_offsets: list(int)")
    .Attr("output_counts: list(int)");

REGISTER_KERNEL_BUILDER(Name("Ext>TimeseriesDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<TimeseriesDataset>);

}  // namespace
}  // namespace tfdata_ext
