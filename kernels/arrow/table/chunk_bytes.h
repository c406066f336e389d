#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_CHUNK_BYTES_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_CHUNK_BYTES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "kernels/arrow/io/input_file.h"
#include "kernels/arrow/table/page_memory.h"
#include "kernels/core/order/span.h"
#include "kernels/core/parquet/page_header.h"

namespace tfdata_ext {

// The pages of one Parquet column chunk, as they are stored. A local file is
// read as they are asked for. From a store, what has been fetched is held.
class ChunkBytes {
 public:
  using Bytes = std::shared_ptr<arrow::Buffer>;

  // Enough for the header of a page of numbers.
  static constexpr int64_t kHeaderBytes = 512;

  // `file` must outlive this.
  ChunkBytes(const InputFile& file, Span chunk, HeldBytes held);

  const Span& chunk() const { return chunk_; }

  // These fetch what they lack.
  PageHeader HeaderAt(int64_t offset);
  Bytes PageAt(int64_t offset, int64_t size);

  // Nothing if it would have to be fetched.
  std::optional<PageHeader> HeldHeaderAt(int64_t offset) const;
  // Where the held bytes from this offset on end.
  int64_t HeldEnd(int64_t offset) const;
  // Lists what is not held of these bytes, within the chunk.
  void ListMissing(Span bytes, std::vector<arrow::io::ReadRange>* out) const;
  void Hold(int64_t offset, Bytes bytes);
  // Frees the parts that lie wholly within these bytes.
  void Drop(Span bytes);
  // In a buffer of their own.
  Bytes CopyOfHeld(Span bytes) const;

 private:
  Bytes Held(Span bytes) const;
  Bytes Read(Span bytes);
  void ReadLocal(Span bytes);
  std::optional<PageHeader> Parse(int64_t offset, const Bytes& bytes) const;

  const InputFile& file_;
  Span chunk_;
  HeldBytes held_;
  // What was last read of a local file. It is reused once nothing points into
  // it.
  std::shared_ptr<arrow::ResizableBuffer> page_;
  Span in_page_ = {0, 0};
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_CHUNK_BYTES_H_
