// Windows as dense tensors, singly or in batches.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/ops/window/buffering_iterator.h"
#include "kernels/ops/window/row_buffer.h"
#include "kernels/ops/window/windowing_dataset.h"

namespace tfdata_ext {
namespace {

REGISTER_OP("Ext>SlidingWindowDataset")
    .Input("input_dataset: variant")
    .Input("size: int64")
    .Input("shift: int64")
    .Input("stride: int64")
    .Input("drop_remainder: bool")
    .Input("pad_values: pad_types")  // None, or a scalar for each leaf.
    .Attr("pad_types: list(type) >= 0")
    .Attr("input_batched: bool = false")
    .Attr("batch_size: int >= 0 = 0")  // 0 gives single windows.
    .Attr("drop_short_batch: bool = false")
    .OUTPUTS_DATASET()
    // Treat errors as window, flat_map and batch do.
    .Attr("errors_fail_windows: bool = false")
    // Even in a short window: it is flat_map that drops those.
    .Attr("dropped_windows_fail: bool = false");

constexpr char kQueue[] = "queue";
constexpr char kError[] = "error";
constexpr char kRows[] = "rows";

class SlidingWindowDataset : public WindowingDataset {
 public:
  explicit SlidingWindowDataset(tf::OpKernelContext* ctx)
      : WindowingDataset(ctx),
        pad_values(InputList("pad_values")),
        input_batched(Attr<bool>("input_batched")),
        batch_size(Attr<int64_t>("batch_size")),
        drop_short_batch(Attr<bool>("drop_short_batch")),
        errors_fail_windows(Attr<bool>("errors_fail_windows")),
        dropped_windows_fail(Attr<bool>("dropped_windows_fail")) {
    Require(
        !dropped_windows_fail ||
            (errors_fail_windows && windowing().drop_remainder),
        "dropped_windows_fail needs errors_fail_windows and drop_remainder.");
    Require(!errors_fail_windows || !input_batched,
            "errors_fail_windows needs an input of single rows.");
    Require(batch_size == 0 || has_one_length(),
            "batch_size needs windows of one length: set drop_remainder or "
            "give pad_values.");
    Require(pad_values.empty() || pad_values.size() == leaf_count(),
            "pad_values has ", pad_values.size(),
            " entries, but the input has ", leaf_count(),
            " tensors in an element.");
    for (size_t leaf = 0; leaf < leaf_count(); ++leaf) CheckOutput(leaf);
    // Not the rule for errors, which format 1 did not have.
    AddToFingerprint(input_batched);
    AddToFingerprint(batch_size);
    AddToFingerprint(drop_short_batch);
    for (size_t leaf = 0; leaf < pad_values.size(); ++leaf) {
      const tf::Tensor& pad = pad_values[leaf];
      Require(pad.dims() == 0 && pad.dtype() == output_dtypes()[leaf],
              "Pad value ", leaf, " must be a scalar of type ",
              tf::DataTypeString(output_dtypes()[leaf]), ", got ",
              pad.DeviceSafeDebugString(), ".");
      for (unsigned char byte : BytesOfScalar(pad)) AddToFingerprint(byte);
    }
  }

  int64_t windows_per_element() const {
    return std::max<int64_t>(batch_size, 1);
  }

  // A fused `window` takes its input's splits, as TensorFlow's does.
  absl::Status MakeSplitProviders(
      std::vector<std::unique_ptr<tf::data::SplitProvider>>* providers)
      const override {
    if (errors_fail_windows || windowing().size == 1)
      return WindowingDataset::MakeSplitProviders(providers);
    return absl::FailedPreconditionError(
        "Dynamic sharding gives each worker separate pieces of the source, so "
        "sliding_window would join rows that are not adjacent. Apply it after "
        "distribute, use ShardingPolicy.OFF, or use TimeseriesDataset, which "
        "shards whole windows.");
  }

  // The windows to look at, which may be more than those that are given out.
  Windowing queued_windowing() const {
    Windowing queued = windowing();
    if (dropped_windows_fail) queued.drop_remainder = false;
    return queued;
  }

  const std::vector<tf::Tensor> pad_values;
  const bool input_batched;
  const int64_t batch_size;
  const bool drop_short_batch;
  const bool errors_fail_windows;
  const bool dropped_windows_fail;

 protected:
  std::unique_ptr<tf::data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override;

  int64_t CardinalityInternal(
      tf::data::CardinalityOptions options) const override {
    if (input_batched) return tf::data::kUnknownCardinality;
    const int64_t windows = WindowingDataset::CardinalityInternal(options);
    if (windows < 0) return windows;
    return drop_short_batch ? windows / windows_per_element()
                            : DivideRoundingUp(windows, windows_per_element());
  }

 private:
  bool has_one_length() const {
    return windowing().drop_remainder || !pad_values.empty();
  }

  void CheckOutput(size_t leaf) const {
    const tf::DataType dtype = upstream()->output_dtypes()[leaf];
    const tf::PartialTensorShape& input = upstream()->output_shapes()[leaf];
    const tf::PartialTensorShape& output = output_shapes()[leaf];
    bool fits = output_dtypes()[leaf] == dtype;
    if (fits && !input.unknown_rank() && !output.unknown_rank()) {
      std::vector<int64_t> expected;
      if (batch_size > 0) expected.push_back(batch_size);
      expected.push_back(windowing().size);
      for (int axis = input_batched; axis < input.dims(); ++axis) {
        expected.push_back(input.dim_size(axis));
      }
      const auto declared = output.dim_sizes();
      fits = std::equal(
          expected.begin(), expected.end(), declared.begin(), declared.end(),
          [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; });
    }
    Require(fits, "Output ", leaf, " is declared ",
            tf::DataTypeString(output_dtypes()[leaf]), " ",
            output.DebugString(), ", which windows of size ", windowing().size,
            " over ", tf::DataTypeString(dtype), " ", input.DebugString(),
            " do not give.");
  }
};

class SlidingWindowIterator : public BufferingIterator<SlidingWindowDataset> {
 public:
  explicit SlidingWindowIterator(const Params& params)
      : BufferingIterator(params),
        queue_(dataset()->queued_windowing()),
        buffers_(dataset()->leaf_count()) {}

 private:
  using Windows = std::vector<WindowQueue::Window>;

  std::shared_ptr<tf::data::model::Node> CreateNode(
      tf::data::IteratorContext*,
      tf::data::model::Node::Args args) const override {
    if (dataset()->input_batched) {
      return tf::data::model::MakeUnknownRatioNode(std::move(args));
    }
    return tf::data::model::MakeKnownRatioNode(
        std::move(args), SaturatingMultiply(dataset()->windowing().shift,
                                            dataset()->windows_per_element()));
  }

  absl::Status Next(tf::data::IteratorContext* ctx,
                    std::vector<tf::Tensor>* element) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const absl::Status status = Guarded([&] {
      return dataset()->errors_fail_windows ? NextAsWindow(ctx, element)
                                            : NextAsSliding(ctx, element);
    });
    ReleaseRows(queue_.first_row());
    return status;
  }

  // An error ends a run of rows, and costs no window that lies within a run.
  absl::Status NextAsSliding(tf::data::IteratorContext* ctx,
                             std::vector<tf::Tensor>* element)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t wanted = dataset()->windows_per_element();
    std::vector<tf::Tensor> input;
    while (queue_.ready() < wanted && error_.ok() && !input_ended()) {
      const absl::Status status = ReadInput(ctx, &input);
      if (IsPassingFault(status)) return status;
      error_ = status;
      if (error_.ok() && !input_ended()) {
        error_ = Guarded([&] { Store(ctx->allocator({}), input); });
      }
      if (!error_.ok() || input_ended()) {
        queue_.EndRun();
        ReleaseRows(queue_.first_row());
      }
    }
    const int64_t count = std::min(queue_.ready(), wanted);
    // The windows that are ready wait for the rest of their batch.
    if (count < wanted && !error_.ok()) {
      return std::exchange(error_, absl::OkStatus());
    }
    if (!IsElement(count)) return absl::OkStatus();

    const absl::Status status =
        Guarded([&] { AllocateElement(ctx, queue_.At(0), count, element); });
    if (IsPassingFault(status)) return status;
    // The iterator stands past windows that fail for any other reason.
    Windows windows(count);
    for (WindowQueue::Window& window : windows) window = queue_.Pop();
    if (status.ok()) Gather(windows, element);
    return status;
  }

  // An error takes a row's place. It fails each window that selects it, and
  // that window's batch so far.
  absl::Status NextAsWindow(tf::data::IteratorContext* ctx,
                            std::vector<tf::Tensor>* element)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Windowing& windowing = dataset()->windowing();
    const int64_t wanted = dataset()->windows_per_element();
    std::vector<tf::Tensor> input;
    while (queue_.ready() < wanted && error_.ok() && !input_ended()) {
      const absl::Status status = ReadInput(ctx, &input);
      if (IsPassingFault(status)) return status;
      if (!input_ended()) {
        error_ = Guarded([&] {
          if (status.ok()) return Store(ctx->allocator({}), input);
          StoreError(ctx->allocator({}), status);
        });
      }
      if (!error_.ok() || input_ended()) {
        queue_.EndRun();
        ReleaseRows(queue_.first_row());
      }
    }
    Windows windows;
    absl::Status status;
    int64_t taken = 0;
    for (const int64_t ready = queue_.ready();
         status.ok() && windows.size() < wanted && taken < ready;) {
      const WindowQueue::Window window = queue_.At(taken++);
      status = failed_.FirstOf(window.start, windowing.stride, window.length);
      if (window.length == windowing.size || !windowing.drop_remainder)
        windows.push_back(window);
    }
    if (status.ok() && windows.size() < wanted)
      status = std::exchange(error_, absl::OkStatus());
    if (status.ok() && IsElement(windows.size())) {
      status = Guarded([&] {
        AllocateElement(ctx, windows[0], windows.size(), element);
        Gather(windows, element);
      });
      if (IsPassingFault(status)) return status;
    }
    // Only now, so that a passing fault finds no window taken.
    while (taken-- > 0) queue_.Pop();
    return status;
  }

  bool IsElement(int64_t windows) const {
    return windows == dataset()->windows_per_element() ||
           (windows > 0 && !dataset()->drop_short_batch);
  }

  // The buffers get a row that no window will copy.
  void StoreError(tf::Allocator* allocator, const absl::Status& error)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<tf::Tensor> blank;
    for (size_t leaf = 0; leaf < buffers_.size(); ++leaf) {
      tf::TensorShape shape;
      dataset()->upstream()->output_shapes()[leaf].AsTensorShape(&shape);
      const tf::Tensor& row = blank.emplace_back(Allocate(
          allocator, dataset()->output_dtypes()[leaf], shape.dim_sizes()));
      // A checkpoint may hold it.
      if (tf::DataTypeCanUseMemcpy(row.dtype())) {
        std::fill_n(static_cast<char*>(row.data()), row.TotalBytes(), 0);
      }
    }
    const int64_t row = queue_.stop_row();
    Store(allocator, blank);
    if (queue_.stop_row() > row) failed_.Add(row, error);
  }

  void Store(tf::Allocator* allocator, const std::vector<tf::Tensor>& input)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool is_block = dataset()->input_batched;
    queue_.Add(
        is_block ? BlockLength(input) : 1, [&](int64_t first, int64_t count) {
          for (size_t leaf = 0; leaf < input.size(); ++leaf) {
            const auto shape = input[leaf].shape().dim_sizes();
            buffers_[leaf].Append(allocator, input[leaf],
                                  absl::MakeConstSpan(shape).subspan(is_block),
                                  first, count);
          }
        });
  }

  static int64_t BlockLength(const std::vector<tf::Tensor>& block) {
    for (const tf::Tensor& leaf : block) {
      Require(leaf.dims() > 0,
              "input_batched=True needs blocks of rows, but got a scalar. "
              "Leave it out if each element is one row.");
      Require(leaf.dim_size(0) == block[0].dim_size(0),
              "With input_batched=True the leaves of a block must have the "
              "same number of rows, but got ",
              block[0].dim_size(0), " and ", leaf.dim_size(0), ".");
    }
    return block[0].dim_size(0);
  }

  // The tensors for `count` windows, of which this is the first.
  void AllocateElement(tf::data::IteratorContext* ctx,
                       WindowQueue::Window first, int64_t count,
                       std::vector<tf::Tensor>* element) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (size_t leaf = 0; leaf < buffers_.size(); ++leaf) {
      const auto row_shape = buffers_[leaf].RowShape(first.start);
      absl::InlinedVector<int64_t, 6> shape;
      if (dataset()->batch_size > 0) shape.push_back(count);
      shape.push_back(PaddedLength(first));
      shape.insert(shape.end(), row_shape.begin(), row_shape.end());
      element->push_back(Allocate(ctx->allocator({}),
                                  dataset()->output_dtypes()[leaf], shape));
    }
  }

  int64_t PaddedLength(WindowQueue::Window window) const {
    return dataset()->pad_values.empty() ? window.length
                                         : dataset()->windowing().size;
  }

  void Gather(const Windows& windows, std::vector<tf::Tensor>* element) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t length = PaddedLength(windows[0]);
    for (size_t leaf = 0; leaf < buffers_.size(); ++leaf) {
      tf::Tensor& output = (*element)[leaf];
      const auto row_shape = buffers_[leaf].RowShape(windows[0].start);
      const int64_t width = output.NumElements() / windows.size() / length;
      for (size_t i = 0; i < windows.size(); ++i) {
        const auto [start, rows] = windows[i];
        buffers_[leaf].Gather(start, dataset()->windowing().stride, rows,
                              row_shape, output, i * length);
        if (rows < length) {
          CopyRows(dataset()->pad_values[leaf], 0, /*step=*/0,
                   (length - rows) * width, /*width=*/1, output,
                   (i * length + rows) * width);
        }
      }
    }
  }

  void ReleaseRows(int64_t first) TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (RowBuffer& buffer : buffers_) {
      buffer.Retain(first, queue_.stop_row());
    }
    failed_.Retain(first, queue_.stop_row());
  }

  void SaveBuffer(CheckpointWriter& writer) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    writer.Integers(kQueue, queue_.Save());
    SaveStatus(writer, kError, error_);
    if (dataset()->errors_fail_windows) {
      failed_.Save(writer, queue_.first_row());
    }
    for (size_t leaf = 0; leaf < buffers_.size(); ++leaf) {
      buffers_[leaf].Save(writer, absl::StrCat(kRows, leaf));
    }
  }

  void RestoreBuffer(tf::data::IteratorContext*, tf::data::IteratorStateReader*,
                     const CheckpointReader& reader) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // A damaged checkpoint must not leave a queue that outruns the buffers.
    WindowQueue queue(dataset()->queued_windowing());
    reader.Expect(queue.Restore(reader.Integers(kQueue)), kQueue);
    std::vector<RowBuffer> buffers;
    for (tf::DataType dtype : dataset()->output_dtypes()) {
      buffers.push_back(RowBuffer::Restore(reader,
                                           absl::StrCat(kRows, buffers.size()),
                                           dtype, queue.stop_row()));
    }
    FailedRows failed;
    if (reader.Has(FailedRows::kKey)) {
      failed = FailedRows::Restore(reader, queue.stop_row());
      reader.Expect(dataset()->errors_fail_windows || failed.empty(),
                    FailedRows::kKey);
    }
    error_ = RestoreStatus(reader, kError);
    failed_ = std::move(failed);
    queue_ = std::move(queue);
    buffers_ = std::move(buffers);
  }

  WindowQueue queue_ TF_GUARDED_BY(mutex_);
  std::vector<RowBuffer> buffers_ TF_GUARDED_BY(mutex_);
  FailedRows failed_ TF_GUARDED_BY(mutex_);
  // Ended the last run, and is raised after the elements that are ready.
  absl::Status error_ TF_GUARDED_BY(mutex_);
};

std::unique_ptr<tf::data::IteratorBase>
SlidingWindowDataset::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<SlidingWindowIterator>(
      SlidingWindowIterator::Params{this, prefix + "::ExtSlidingWindow"});
}

REGISTER_KERNEL_BUILDER(Name("Ext>SlidingWindowDataset").Device(tf::DEVICE_CPU),
                        KernelDatasetOp<SlidingWindowDataset>);

}  // namespace
}  // namespace tfdata_ext
