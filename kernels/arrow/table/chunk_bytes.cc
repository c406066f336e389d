#include "kernels/arrow/table/chunk_bytes.h"

#include <algorithm>
#include <string_view>

#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/stored_object.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

// Early parquet-mr left the dictionary page's header out of a chunk's size.
constexpr int64_t kUncountedBytes = 100;
// What is fetched beyond a page that was not foreseen.
constexpr int64_t kUnforeseenBytes = 256 << 10;
// A local chunk of up to this size is a page or two, and is read at once.
constexpr int64_t kShortChunkBytes = 128 << 10;

Error CutShort() {
  return Error(Error::kDataLoss, "a page reaches past the end of its column");
}

}  // namespace

ChunkBytes::ChunkBytes(const InputFile& file, Span chunk, HeldBytes held)
    : file_(file), chunk_(chunk), held_(std::move(held)) {
  if (chunk.begin < 0 || chunk.end < chunk.begin || chunk.end > file.size())
    throw Error(Error::kDataLoss, "a column lies outside the file");
  chunk_.end = std::min(chunk.end + kUncountedBytes, file.size());
}

PageHeader ChunkBytes::HeaderAt(int64_t offset) {
  if (const auto header = HeldHeaderAt(offset)) return *header;
  for (int64_t size = kHeaderBytes;; size *= 16) {
    const Span bytes = {offset, std::min(offset + size, chunk_.end)};
    if (const auto header = Parse(offset, Read(bytes))) return *header;
  }
}

ChunkBytes::Bytes ChunkBytes::PageAt(int64_t offset, int64_t size) {
  return Read({offset, offset + size});
}

std::optional<PageHeader> ChunkBytes::HeldHeaderAt(int64_t offset) const {
  const int64_t end = HeldEnd(offset);
  for (int64_t size = kHeaderBytes; end > offset; size *= 16) {
    const auto header =
        Parse(offset, Held({offset, std::min(offset + size, end)}));
    if (header || offset + size >= end) return header;
  }
  if (offset >= chunk_.end) throw CutShort();
  return std::nullopt;
}

std::optional<PageHeader> ChunkBytes::Parse(int64_t offset,
                                            const Bytes& bytes) const {
  const auto header = PageHeader::Parse(std::string_view(*bytes));
  if (header ? header->size > chunk_.end - offset
             : offset + bytes->size() >= chunk_.end)
    throw CutShort();
  return header;
}

int64_t ChunkBytes::HeldEnd(int64_t offset) const {
  auto part = held_.upper_bound(offset);
  if (part != held_.begin()) --part;
  for (; part != held_.end() && part->first <= offset; ++part)
    offset = std::max(offset, part->first + part->second->size());
  return offset;
}

void ChunkBytes::ListMissing(Span bytes,
                             std::vector<arrow::io::ReadRange>* out) const {
  const int64_t end = std::min(bytes.end, chunk_.end);
  for (int64_t at = HeldEnd(bytes.begin); at < end; at = HeldEnd(at)) {
    const auto next = held_.upper_bound(at);
    const int64_t stop = next == held_.end() ? end : std::min(end, next->first);
    out->push_back({at, stop - at});
    at = stop;
  }
}

void ChunkBytes::Hold(int64_t offset, Bytes bytes) {
  held_[offset] = std::move(bytes);
}

void ChunkBytes::Drop(Span bytes) {
  auto part = held_.lower_bound(bytes.begin);
  while (part != held_.end() && part->first + part->second->size() <= bytes.end)
    part = held_.erase(part);
}

ChunkBytes::Bytes ChunkBytes::CopyOfHeld(Span bytes) const {
  return Unwrap(Held(bytes)->CopySlice(0, bytes.size(), DecodePool()));
}

ChunkBytes::Bytes ChunkBytes::Held(Span bytes) const {
  arrow::BufferVector slices;
  for (auto part = std::prev(held_.upper_bound(bytes.begin)); bytes.size() > 0;
       ++part) {
    const int64_t start = bytes.begin - part->first;
    slices.push_back(arrow::SliceBuffer(
        part->second, start,
        std::min(bytes.size(), part->second->size() - start)));
    bytes.begin += slices.back()->size();
  }
  return slices.size() == 1
             ? slices[0]
             : Unwrap(arrow::ConcatenateBuffers(slices, DecodePool()));
}

ChunkBytes::Bytes ChunkBytes::Read(Span bytes) {
  if (file_.object()) {
    if (HeldEnd(bytes.begin) < bytes.end) {
      std::vector<arrow::io::ReadRange> missing;
      ListMissing({bytes.begin, bytes.end + kUnforeseenBytes}, &missing);
      const auto fetched = file_.object()->Fetch(missing);
      for (size_t i = 0; i < missing.size(); ++i)
        Hold(missing[i].offset, fetched[i]);
    }
    return Held(bytes);
  }
  if (!page_ || bytes.begin < in_page_.begin || bytes.end > in_page_.end) {
    const bool is_short = chunk_.size() <= kShortChunkBytes;
    ReadLocal(is_short ? chunk_ : bytes);
  }
  return arrow::SliceBuffer(page_, bytes.begin - in_page_.begin, bytes.size());
}

void ChunkBytes::ReadLocal(Span bytes) {
  in_page_ = {0, 0};
  if (!page_ || page_.use_count() > 1 || page_->capacity() < bytes.size())
    page_ = Unwrap(arrow::AllocateResizableBuffer(bytes.size(), DecodePool()));
  Check(page_->Resize(bytes.size(), /*shrink_to_fit=*/false));
  for (int64_t done = 0, read; done < bytes.size(); done += read) {
    read =
        file_.ReadAt(bytes.begin + done, page_->mutable_data_as<char>() + done,
                     bytes.size() - done);
    if (read == 0) throw CutShort();
  }
  in_page_ = bytes;
}

}  // namespace tfdata_ext
