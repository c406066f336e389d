#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_ROW_BUFFER_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_ROW_BUFFER_H_

// The recent rows of one dense leaf, packed so that a window is a copy or two.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <new>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/ops/base/kernel_dataset.h"
#include "kernels/ops/window/copy_rows.h"

namespace tfdata_ext {

// Rows are numbered from 0 as they are appended. None is ever overwritten, so a
// checkpoint can refer to them with no copy.
class RowBuffer {
 public:
  // Appends the rows [first, first + count) of `source`, each of `row_shape`.
  void Append(tf::Allocator* allocator, const tf::Tensor& source,
              absl::Span<const int64_t> row_shape, int64_t first,
              int64_t count) {
    const bool same_shape =
        !chunks_.empty() && chunks_.back().row_shape == row_shape;
    if (!same_shape || chunks_.back().room < count) {
      // Chunks double while the shape lasts, so that changing shapes waste
      // none.
      const int64_t capacity = same_shape ? chunks_.back().NextCapacity() : 0;
      if (count >= capacity) return Share(source, row_shape, first, count);
      try {
        Push(Allocate(allocator, source.dtype(), Stacked(capacity, row_shape)),
             /*rows=*/0);
      } catch (const std::bad_alloc&) {
        // The rows have been read, and would otherwise be lost.
        return Share(source, row_shape, first, count);
      }
    }
    Chunk& chunk = chunks_.back();
    CopyRows(source, first, 1, count, chunk.width, chunk.tensor,
             chunk.stop - chunk.start);
    chunk.room -= count;
    chunk.stop = stop_ += count;
  }

  // Forgets the rows outside [first, stop). The next row is number `stop`.
  void Retain(int64_t first, int64_t stop) {
    while (!chunks_.empty() && chunks_.back().start >= stop) chunks_.pop_back();
    if (stop < stop_ && !chunks_.empty()) {
      chunks_.back().stop = stop;
      chunks_.back().room = 0;
    }
    // The last chunk stays while it can take more rows.
    while (!chunks_.empty() && chunks_.front().stop <= first &&
           (chunks_.size() > 1 || chunks_.front().NextCapacity() <= 1)) {
      chunks_.pop_front();
    }
    first_ = first;
    stop_ = stop;
  }

  absl::Span<const int64_t> RowShape(int64_t row) const {
    return Find(row)->row_shape;
  }

  // Copies `count` rows, `stride` apart, to consecutive rows of `target`.
  void Gather(int64_t row, int64_t stride, int64_t count,
              absl::Span<const int64_t> row_shape, tf::Tensor& target,
              int64_t at) const {
    while (true) {
      const Chunk& chunk = *Find(row);
      if (chunk.row_shape != row_shape) {
        throw Error(Error::kInvalidArgument,
                    "A window holds rows of the shapes ", Text(row_shape),
                    " and ", Text(chunk.row_shape))
            .Advise(
                "Pad the rows to one shape first, or use window() and "
                "padded_batch().");
      }
      const int64_t rows =
          std::min(count, DivideRoundingUp(chunk.stop - row, stride));
      CopyRows(chunk.tensor, row - chunk.start, stride, rows, chunk.width,
               target, at);
      if ((count -= rows) == 0) return;
      row += rows * stride;
      at += rows;
    }
  }

  void Save(CheckpointWriter& writer, const std::string& key) const {
    int64_t saved = 0;
    for (const Chunk& chunk : chunks_) {
      if (chunk.stop <= first_) continue;
      writer.Tensor(
          absl::StrCat(key, ".", saved++),
          chunk.tensor.Slice(std::max<int64_t>(first_ - chunk.start, 0),
                             chunk.stop - chunk.start));
    }
  }

  // Reads what Save wrote, which must be `rows` rows, and numbers them from 0.
  static RowBuffer Restore(const CheckpointReader& reader,
                           const std::string& key, tf::DataType dtype,
                           int64_t rows) {
    RowBuffer buffer;
    while (buffer.stop_ < rows) {
      const std::string chunk_key =
          absl::StrCat(key, ".", buffer.chunks_.size());
      const tf::Tensor tensor = reader.Tensor(chunk_key, dtype);
      const int64_t count = tensor.dims() > 0 ? tensor.dim_size(0) : 0;
      reader.Expect(0 < count && count <= rows - buffer.stop_, chunk_key);
      buffer.Push(tensor, count);
    }
    return buffer;
  }

 private:
  using Dimensions = absl::InlinedVector<int64_t, 4>;

  // Small enough for the cache and for malloc to reuse, large enough that few
  // windows straddle two chunks.
  static constexpr int64_t kChunkValues = 8192;

  // Consecutive rows of one shape.
  struct Chunk {
    tf::Tensor tensor;
    Dimensions row_shape;
    int64_t width;  // The values in a row.
    int64_t start;
    int64_t stop;
    int64_t room;  // The rows that may still be appended.

    int64_t NextCapacity() const {
      return std::min(SaturatingMultiply(2, stop - start),
                      kChunkValues / std::max<int64_t>(width, 1));
    }
  };

  static Dimensions Stacked(int64_t rows, absl::Span<const int64_t> row_shape) {
    Dimensions shape = {rows};
    shape.insert(shape.end(), row_shape.begin(), row_shape.end());
    return shape;
  }

  static std::string Text(absl::Span<const int64_t> shape) {
    return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
  }

  // Appends rows by holding on to `source`, which is a block or a single row.
  void Share(const tf::Tensor& source, absl::Span<const int64_t> row_shape,
             int64_t first, int64_t count) {
    if (source.dims() > row_shape.size()) {
      return Push(source.Slice(first, first + count), count);
    }
    tf::TensorShape shape;
    ThrowIfError(
        tf::TensorShape::BuildTensorShape(Stacked(1, row_shape), &shape));
    tf::Tensor block;
    Require(block.CopyFrom(source, shape), "A row does not fit its shape.");
    Push(std::move(block), 1);
  }

  // Adds a chunk whose first `rows` rows are filled.
  void Push(tf::Tensor tensor, int64_t rows) {
    const auto shape = tensor.shape().dim_sizes();
    const int64_t width = tensor.NumElements() / shape[0];
    chunks_.push_back({std::move(tensor),
                       Dimensions(shape.begin() + 1, shape.end()), width, stop_,
                       stop_ + rows, shape[0] - rows});
    stop_ += rows;
  }

  std::deque<Chunk>::const_iterator Find(int64_t row) const {
    return std::partition_point(
        chunks_.begin(), chunks_.end(),
        [row](const Chunk& chunk) { return chunk.stop <= row; });
  }

  std::deque<Chunk> chunks_;
  int64_t first_ = 0;
  int64_t stop_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_ROW_BUFFER_H_
