// Windows as dense tensors, singly or in batches.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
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
    .OUTPUTS_DATASET();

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
        drop_short_batch(Attr<bool>("drop_short_batch")) {
    Require(batch_size == 0 || has_one_length(),
            "batch_size needs windows of one length: set drop_remainder or "
            "give pad_values.");
    Require(pad_values.empty() || pad_values.size() == leaf_count(),
            "pad_values has ", pad_values.size(),
            " entries, but the input has ", leaf_count(),
            " tensors in an element.");
    for (size_t leaf = 0; leaf < leaf_count(); ++leaf) CheckOutput(leaf);
    AddToFingerprint(input_batched);
    AddToFingerprint(batch_size);
    AddToFingerprint(drop_short_batch);
    for (size_t leaf = 0; leaf < pad_values.size(); ++leaf) {
      const tf::Tensor& pad = pad_values[leaf];
      Require(pad.dims() == 0 && pad.dtype() == output_dtypes()[leaf],
              "Pad value ", leaf, " must be a scalar of type ",
              tf::DataTypeString(output_dtypes()[leaf]), ", got ",
              pad.DeviceSafeDebugString(), ".");
      absl::string_view bytes;
      if (pad.dtype() == tf::DT_STRING) bytes = pad.scalar<tf::tstring>()();
      if (tf::DataTypeCanUseMemcpy(pad.dtype())) bytes = pad.tensor_data();
      for (unsigned char byte : bytes) AddToFingerprint(byte);
    }
  }

  int64_t windows_per_element() const {
    return std::max<int64_t>(batch_size, 1);
  }

  const std::vector<tf::Tensor> pad_values;
  const bool input_batched;
  const int64_t batch_size;
  const bool drop_short_batch;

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

class SlidingWindowIterator : public WindowingIterator<SlidingWindowDataset> {
 public:
  explicit SlidingWindowIterator(const Params& params)
      : WindowingIterator(params),
        queue_(dataset()->windowing()),
        buffers_(dataset()->leaf_count()) {}

 private:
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
    tf::Allocator* allocator = ctx->allocator({});
    const int64_t wanted = dataset()->windows_per_element();
    std::vector<tf::Tensor> input;
    while (queue_.ready() < wanted && error_.ok() && !input_ended()) {
      error_ = ReadInput(ctx, &input);
      if (error_.ok() && !input_ended()) {
        error_ = Guarded([&] { Store(allocator, input); });
      }
      if (!error_.ok() || input_ended()) {
        queue_.EndRun();
        ReleaseRows();
      }
    }
    const int64_t count = std::min(queue_.ready(), wanted);
    if (count < wanted) {
      // The windows that are ready wait for the rest of their batch.
      if (!error_.ok()) return std::exchange(error_, absl::OkStatus());
      if (count == 0 || dataset()->drop_short_batch) return absl::OkStatus();
    }

    // Taken first, so that the iterator stands past windows that fail.
    std::vector<WindowQueue::Window> windows(count);
    for (WindowQueue::Window& window : windows) window = queue_.Pop();
    const absl::Status status = Guarded([&] {
      for (size_t leaf = 0; leaf < buffers_.size(); ++leaf) {
        element->push_back(Gather(allocator, leaf, windows));
      }
    });
    ReleaseRows();
    return status;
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

  tf::Tensor Gather(tf::Allocator* allocator, size_t leaf,
                    const std::vector<WindowQueue::Window>& windows) const
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Windowing& windowing = dataset()->windowing();
    const std::vector<tf::Tensor>& pad_values = dataset()->pad_values;
    const RowBuffer& buffer = buffers_[leaf];
    const int64_t length =
        pad_values.empty() ? windows[0].length : windowing.size;
    const absl::Span<const int64_t> row_shape =
        buffer.RowShape(windows[0].start);

    absl::InlinedVector<int64_t, 6> shape;
    if (dataset()->batch_size > 0) shape.push_back(windows.size());
    shape.push_back(length);
    shape.insert(shape.end(), row_shape.begin(), row_shape.end());
    tf::Tensor output =
        Allocate(allocator, dataset()->output_dtypes()[leaf], shape);

    const int64_t width = output.NumElements() / windows.size() / length;
    for (size_t i = 0; i < windows.size(); ++i) {
      const auto [start, rows] = windows[i];
      buffer.Gather(start, windowing.stride, rows, row_shape, output,
                    i * length);
      if (rows < length) {
        CopyRows(pad_values[leaf], 0, /*step=*/0, (length - rows) * width,
                 /*width=*/1, output, (i * length + rows) * width);
      }
    }
    return output;
  }

  void ReleaseRows() TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (RowBuffer& buffer : buffers_) {
      buffer.Retain(queue_.first_row(), queue_.stop_row());
    }
  }

  void SaveBuffer(CheckpointWriter& writer) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    writer.Integers(kQueue, queue_.Save());
    SaveStatus(writer, kError, error_);
    for (size_t leaf = 0; leaf < buffers_.size(); ++leaf) {
      buffers_[leaf].Save(writer, absl::StrCat(kRows, leaf));
    }
  }

  void RestoreBuffer(tf::data::IteratorContext*, tf::data::IteratorStateReader*,
                     const CheckpointReader& reader) override
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // A damaged checkpoint must not leave a queue that outruns the buffers.
    WindowQueue queue(dataset()->windowing());
    reader.Expect(queue.Restore(reader.Integers(kQueue)), kQueue);
    std::vector<RowBuffer> buffers;
    for (tf::DataType dtype : dataset()->output_dtypes()) {
      buffers.push_back(RowBuffer::Restore(reader,
                                           absl::StrCat(kRows, buffers.size()),
                                           dtype, queue.stop_row()));
    }
    error_ = RestoreStatus(reader, kError);
    queue_ = std::move(queue);
    buffers_ = std::move(buffers);
  }

  WindowQueue queue_ TF_GUARDED_BY(mutex_);
  std::vector<RowBuffer> buffers_ TF_GUARDED_BY(mutex_);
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
