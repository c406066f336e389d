// Ext>TimeseriesDataset: windows over loaded columns, series by series.

#include <algorithm>

#include "kernels/core/timeseries/cut.h"
#include "kernels/ops/source/indexed_dataset.h"
#include "kernels/ops/timeseries/scaled_columns.h"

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

  // A place in an output's rows that takes the values of `column`, scaled by
  // the moments of `moment_columns_[moments]`.
  struct ScaledPlace {
    int64_t place;
    const tf::Tensor* column;
    int64_t moments;
  };

  struct Output {
    // Has no rows if every place is scaled.
    const tf::Tensor* column;
    Cut cut;
    bool has_time_axis;
    // The values in a row.
    int64_t width;
    std::vector<ScaledPlace> scaled;
    // The bytes of a row before the series. Empty for zeros.
    std::string padding_row;
  };

  const tf::Tensor& Column(int64_t index) const;
  void ReadOutputs();
  void ReadScaling();
  // The last row at which a window may start.
  int64_t LastStartOfAll() const;
  void ReadSeries();

  const int64_t shift_;
  const int64_t stride_;
  std::vector<Output> outputs_;
  // The rows of a window that its moments are taken from.
  Cut input_cut_;
  std::vector<const tf::Tensor*> moment_columns_;
  // By series, its first window, and the windows before.
  std::vector<SeriesWindow> first_windows_;
  std::vector<int64_t> window_bounds_ = {0};
};

class TimeseriesDataset::Reader : public ItemReader {
 public:
  explicit Reader(const TimeseriesDataset& dataset) : dataset_(dataset) {}

  void Clear() override { windows_.clear(); }

  int64_t Add(const std::vector<Span>& items, std::set<int64_t>*) override {
    const std::vector<int64_t>& bounds = dataset_.window_bounds_;
    const size_t before = windows_.size();
    for (const Span& span : items) {
      int64_t series = FindInterval(bounds, span.begin);
      for (int64_t window = span.begin; window < span.end; ++window) {
        series += window == bounds[series + 1];
        const SeriesWindow& first = dataset_.first_windows_[series];
        windows_.push_back(
            {first.start + (window - bounds[series]) * dataset_.shift_,
             first.series_start});
      }
    }
    return windows_.size() - before;
  }

  std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                               bool as_batch) override {
    std::vector<std::vector<Moments>> moments;
    for (const tf::Tensor* column : dataset_.moment_columns_)
      moments.push_back(MomentsOf(*column, dataset_.input_cut_, windows_));

    std::vector<tf::Tensor> tensors;
    for (const Output& output : dataset_.outputs_) {
      auto shape = output.column->shape().dim_sizes();
      shape.erase(shape.begin());
      if (output.has_time_axis) shape.insert(shape.begin(), output.cut.count);
      if (as_batch) shape.insert(shape.begin(), windows_.size());
      tf::Tensor& tensor = tensors.emplace_back(
          Allocate(allocator, output.column->dtype(), shape));
      if (tensor.NumElements() == 0) continue;

      if (output.column->dim_size(0) > 0) Copy(output, &tensor);
      if (!output.padding_row.empty()) {
        PadCuts(output.padding_row, output.cut, windows_,
                static_cast<char*>(tensor.data()));
      }
      for (const ScaledPlace& own : output.scaled) {
        ScaleInto(*own.column, output.cut, windows_, moments[own.moments],
                  own.place, output.width, &tensor);
      }
    }
    return tensors;
  }

 private:
  void Copy(const Output& output, tf::Tensor* tensor) const {
    const int size = tf::DataTypeSize(tensor->dtype());
    if (tensor->dtype() == tf::DT_STRING) {
      CopyAs<tf::tstring>(output, output.width, tensor);
    } else if (size % 4 == 0) {
      CopyAs<uint32_t>(output, output.width * size / 4, tensor);
    } else {
      CopyAs<uint8_t>(output, output.width * size, tensor);
    }
  }

  // A row is `width` units.
  template <typename Unit>
  void CopyAs(const Output& output, int64_t width, tf::Tensor* tensor) const {
    CopyCuts(static_cast<const Unit*>(output.column->data()), width, output.cut,
             windows_, static_cast<Unit*>(tensor->data()));
  }

  const TimeseriesDataset& dataset_;
  std::vector<SeriesWindow> windows_;
};

TimeseriesDataset::TimeseriesDataset(tf::OpKernelContext* ctx)
    : IndexedDataset(ctx),
      shift_(Integer("shift", 1)),
      stride_(Integer("stride", 1)),
      input_cut_{0, Attr<int64_t>("moment_size"), stride_} {
  ReadOutputs();
  ReadScaling();
  ReadSeries();
  if (window_bounds_.back() > 0) segments_.Add(window_bounds_.back(), 0);
  is_in_memory_ = true;
}

const tf::Tensor& TimeseriesDataset::Column(int64_t index) const {
  const std::vector<tf::Tensor>& columns = InputList("columns");
  Require(0 <= index && index < columns.size(), "Column ", index,
          " is out of range.");
  return columns[index];
}

void TimeseriesDataset::ReadOutputs() {
  const auto indices = Attr<std::vector<int64_t>>("output_columns");
  const auto offsets = Attr<std::vector<int64_t>>("output_offsets");
  const auto counts = Attr<std::vector<int64_t>>("output_counts");
  const size_t size = output_dtypes().size();
  Require(
      indices.size() == size && offsets.size() == size && counts.size() == size,
      "output_columns, output_offsets and output_counts must have ", size,
      " entries.");
  for (size_t i = 0; i < size; ++i) {
    Require(offsets[i] >= 0 && counts[i] >= 0, "Output ", i,
            " is out of range.");
    const tf::Tensor& column = Column(indices[i]);
    Require(column.dims() > 0 && column.dtype() == output_dtypes()[i] &&
                (column.dtype() == tf::DT_STRING ||
                 tf::DataTypeCanUseMemcpy(column.dtype())),
            "Output ", i,
            " needs a column of numbers or strings of its own type.");
    int64_t width = 1;
    for (int axis = 1; axis < column.dims(); ++axis)
      width = SaturatingMultiply(width, column.dim_size(axis));
    const Cut cut = {offsets[i], std::max<int64_t>(counts[i], 1), stride_};
    outputs_.push_back({&column, cut, counts[i] != kSingleRow, width, {}, {}});
  }
  const auto rows = Attr<std::vector<std::string>>("padding_rows");
  Require(rows.empty() || rows.size() == size, "padding_rows must have ", size,
          " entries, or none.");
  for (size_t i = 0; i < rows.size(); ++i) {
    const int64_t bytes = SaturatingMultiply(
        outputs_[i].width, tf::DataTypeSize(output_dtypes()[i]));
    Require(rows[i].empty() || rows[i].size() == bytes, "Padding row ", i,
            " must be one row of numbers.");
    outputs_[i].padding_row = rows[i];
  }
}

void TimeseriesDataset::ReadScaling() {
  for (int64_t index : Attr<std::vector<int64_t>>("moment_columns")) {
    Require(input_cut_.count > 0, "moment_size must be at least 1.");
    CheckScalable(Column(index));
    moment_columns_.push_back(&Column(index));
  }
  const auto outputs = Attr<std::vector<int64_t>>("scaled_outputs");
  const auto places = Attr<std::vector<int64_t>>("scaled_places");
  const auto columns = Attr<std::vector<int64_t>>("scaled_columns");
  const auto moments = Attr<std::vector<int64_t>>("scaled_moments");
  const size_t size = outputs.size();
  Require(
      places.size() == size && columns.size() == size && moments.size() == size,
      "The attrs scaled_* must have one length.");
  for (size_t i = 0; i < size; ++i) {
    Require(0 <= outputs[i] && outputs[i] < outputs_.size() &&
                0 <= moments[i] && moments[i] < moment_columns_.size(),
            "Scaled place ", i, " is out of range.");
    Output& output = outputs_[outputs[i]];
    const int64_t previous =
        output.scaled.empty() ? -1 : output.scaled.back().place;
    const tf::DataType dtype = output.column->dtype();
    Require(previous < places[i] && places[i] < output.width &&
                (dtype == tf::DT_FLOAT || dtype == tf::DT_DOUBLE ||
                 dtype == tf::DT_HALF || dtype == tf::DT_BFLOAT16),
            "Scaled place ", i, " must be a later place in a row of floats.");
    CheckScalable(Column(columns[i]));
    output.scaled.push_back({places[i], &Column(columns[i]), moments[i]});
  }
}

int64_t TimeseriesDataset::LastStartOfAll() const {
  int64_t last = kInt64Max;
  for (const tf::Tensor* column : moment_columns_)
    last = std::min(last, LastStart(*column, input_cut_));
  for (const Output& output : outputs_) {
    const bool is_all_scaled =
        !output.scaled.empty() && output.scaled.size() == output.width;
    Require(is_all_scaled || output.column->dim_size(0) > 0,
            "The windows do not fit a column with no rows.");
    if (output.column->dim_size(0) > 0)
      last = std::min(last, LastStart(*output.column, output.cut));
    for (const ScaledPlace& own : output.scaled)
      last = std::min(last, LastStart(*own.column, output.cut));
  }
  return last;
}

void TimeseriesDataset::ReadSeries() {
  const auto first_rows = Input("first_rows", 1).vec<int64_t>();
  const auto counts = Input("window_counts", 1).vec<int64_t>();
  Require(counts.size() == first_rows.size(),
          "first_rows and window_counts must have one length.");
  std::vector<int64_t> series_starts(counts.size());
  const bool is_padded = Attr<bool>("is_padded");
  if (is_padded) {
    const tf::Tensor& last = InputList("columns").back();
    Require(last.dtype() == tf::DT_INT64 && last.NumElements() == counts.size(),
            "With is_padded, the last column must have an int64 for each "
            "series.");
    series_starts = ToVector<int64_t>(last);
  }
  const int64_t last_start = counts.size() > 0 ? LastStartOfAll() : 0;
  for (int64_t i = 0; i < counts.size(); ++i) {
    Require(first_rows(i) >= (is_padded ? kEarliestStart : 0) &&
                0 <= series_starts[i] && series_starts[i] < -kEarliestStart &&
                counts(i) > 0 &&
                counts(i) < kInt64Max - window_bounds_.back() &&
                SaturatingAdd(first_rows(i),
                              SaturatingMultiply(counts(i) - 1, shift_)) <=
                    std::min(last_start, -kEarliestStart),
            "The windows of series ", i, " do not fit the columns.");
    first_windows_.push_back({first_rows(i), series_starts[i]});
    window_bounds_.push_back(window_bounds_.back() + counts(i));
  }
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
    // For each output, its column and its Cut.
    .Attr("output_columns: list(int)")
    .Attr("output_offsets: list(int)")
    .Attr("output_counts: list(int)")
    // Whether the last of `columns` holds the row at which each series starts.
    // A window may then begin before it, with zeros.
    .Attr("is_padded: bool = false")
    // Each window has the moments of its first `moment_size` steps in these.
    .Attr("moment_columns: list(int) = []")
    .Attr("moment_size: int = 0")
    // For each ScaledPlace, its output and its fields.
    .Attr("scaled_outputs: list(int) = []")
    .Attr("scaled_places: list(int) = []")
    .Attr("scaled_columns: list(int) = []")
    .Attr("scaled_moments: list(int) = []")
    // For each output, its `padding_row`.
    .Attr("padding_rows: list(string) = []")
    .ORDER_ATTRS();

REGISTER_KERNEL_BUILDER(Name("Ext>TimeseriesDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<TimeseriesDataset>);

}  // namespace
}  // namespace tfdata_ext
