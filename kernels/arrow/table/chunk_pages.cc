#include "kernels/arrow/table/chunk_pages.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "arrow/util/config.h"
#include "kernels/arrow/base/result.h"
#include "kernels/core/base/limits.h"
#include "parquet/column_page.h"

namespace tfdata_ext {
namespace {

// Smaller pages are fetched through, since a request for each header would take
// longer.
constexpr int64_t kMinHoppedPageBytes = 16 << 10, kThroughBytes = 256 << 10;
// Of one column at a time. The rest is fetched as it is read.
constexpr int64_t kMaxEstimatedBytes = 32 << 20;

// Shows libparquet one page at a time.
class OnePage : public arrow::io::InputStream {
 public:
  void Set(ChunkBytes::Bytes page) { rest_ = std::move(page); }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return 0; }
  arrow::Result<std::string_view> Peek(int64_t count) override {
    return std::string_view(*rest_).substr(0, count);
  }
  arrow::Result<ChunkBytes::Bytes> Read(int64_t count) override {
    count = std::clamp<int64_t>(count, 0, rest_->size());
    return arrow::SliceBuffer(
        std::exchange(rest_, arrow::SliceBuffer(rest_, count)), 0, count);
  }
  arrow::Result<int64_t> Read(int64_t count, void* out) override {
    const ChunkBytes::Bytes bytes = *Read(count);
    std::memcpy(out, bytes->data(), bytes->size());
    return bytes->size();
  }

 private:
  ChunkBytes::Bytes rest_;
};

struct PageRows {
  int64_t count = 0;
  bool begins_with_one = false;
};

// A row begins at each repetition level of 0.
PageRows RowsOf(const parquet::DataPage& page, int16_t max_level) {
  parquet::LevelDecoder decoder;
  if (page.type() == parquet::PageType::DATA_PAGE) {
    decoder.SetData(static_cast<const parquet::DataPageV1&>(page)
                        .repetition_level_encoding(),
                    max_level, page.num_values(), page.data(), page.size());
  } else {
    const int32_t bytes = static_cast<const parquet::DataPageV2&>(page)
                              .repetition_levels_byte_length();
    decoder.SetDataV2(std::min(bytes, page.size()), max_level,
                      page.num_values(), page.data());
  }
  PageRows rows;
  std::array<int16_t, 4096> levels;
  for (int64_t done = 0, count; done < page.num_values(); done += count) {
    count = decoder.Decode(levels.size(), levels.data());
    if (count <= 0) throw Error(Error::kDataLoss, "a page has too few levels");
    if (done == 0) rows.begins_with_one = levels[0] == 0;
    rows.count += std::count(levels.data(), levels.data() + count, 0);
  }
  return rows;
}

}  // namespace

Span BytesOf(const parquet::ColumnChunkMetaData& chunk) {
  int64_t start = chunk.data_page_offset();
  // Some writers give 0 for no dictionary.
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0)
    start = std::min(start, chunk.dictionary_page_offset());
  return {start, SaturatingAdd(start, chunk.total_compressed_size())};
}

class ChunkPages::Reader : public parquet::PageReader {
 public:
  Reader(ChunkPages& pages, const parquet::ReaderProperties& properties,
         bool is_always_compressed)
      : pages_(pages),
        decompressor_(Open(stream_, kInt64Max, pages.chunk_->compression(),
                           properties,
#if ARROW_VERSION_MAJOR >= 25
                           pages.column_,
#endif
                           is_always_compressed)) {
  }

  void set_max_page_header_size(uint32_t size) override {
    decompressor_->set_max_page_header_size(size);
  }

  std::shared_ptr<parquet::Page> NextPage() override {
    try {
      return Next();
    } catch (const Error& error) {
      pages_.fault_ = error;
      throw;
    }
  }

 private:
  std::shared_ptr<parquet::Page> Next() {
    PageStart& next = pages_.next_;
    while (next.values < pages_.chunk_->num_values()) {
      const PageHeader header = pages_.bytes_.HeaderAt(next.offset);
      if (header.values == 0) {
        next.offset += header.size;
        continue;
      }
      pages_.uses_dictionary_ = header.uses_dictionary;
      if (header.uses_dictionary && pages_.dictionary_.size() == 0)
        return Dictionary();
      const auto page = Decompressed(next.offset, header);
      const PageRows rows =
          pages_.is_flat()
              ? PageRows{header.values, true}
              : RowsOf(static_cast<const parquet::DataPage&>(*page),
                       pages_.column_.max_repetition_level());
      if (rows.begins_with_one) {
        pages_.found_.push_back(next);
        pages_.bytes_.Drop({pages_.dictionary_.end, next.offset});
      }
      next = {next.offset + header.size, next.rows + rows.count,
              next.values + header.values};
      return page;
    }
    return nullptr;
  }

  std::shared_ptr<parquet::Page> Dictionary() {
    const int64_t offset = pages_.bytes_.chunk().begin;
    const PageHeader header = pages_.bytes_.HeaderAt(offset);
    if (header.kind != PageHeader::kDictionary)
      throw Error(Error::kDataLoss, "a column lacks its dictionary");
    pages_.dictionary_ = {offset, offset + header.size};
    return Decompressed(offset, header);
  }

  std::shared_ptr<parquet::Page> Decompressed(int64_t offset,
                                              const PageHeader& header) {
    stream_->Set(pages_.bytes_.PageAt(offset, header.size));
    const auto page = decompressor_->NextPage();
    if (!page || (page->type() == parquet::PageType::DICTIONARY_PAGE) !=
                     (header.kind == PageHeader::kDictionary))
      throw Error(Error::kDataLoss, "a page's header is damaged");
    return page;
  }

  ChunkPages& pages_;
  const std::shared_ptr<OnePage> stream_ = std::make_shared<OnePage>();
  const std::unique_ptr<parquet::PageReader> decompressor_;
};

ChunkPages::ChunkPages(const InputFile& file,
                       const parquet::FileMetaData& metadata, int group,
                       int column, const RowRange& range)
    : range_(range),
      column_(*metadata.schema()->Column(column)),
      chunk_(metadata.RowGroup(group)->ColumnChunk(column)),
      key_(file.path(), group, column),
      is_remote_(file.object()),
      group_rows_(metadata.RowGroup(group)->num_rows()),
      // Early parquet-cpp marked compressed pages as not compressed.
      is_always_compressed_(metadata.writer_version().VersionLt(
          parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION())),
      bytes_(file, BytesOf(*chunk_),
             is_remote_ ? range.fetched.Take(key_, range.rows.begin)
                        : HeldBytes()),
      next_{bytes_.chunk().begin, 0, 0} {
  if (is_flat() && chunk_->num_values() != group_rows_)
    throw Error(Error::kDataLoss, "a column has another length");
  if (!is_remote_ && is_flat() && !range.starts.Find(key_, 0)) MapWholeChunk();
  next_ = range.starts.Find(key_, range.rows.begin).value_or(next_);
}

PageStart ChunkPages::After(PageStart page, const PageHeader& header) const {
  return {page.offset + header.size, page.rows + header.values,
          page.values + header.values};
}

// No checksum covers a header. A wrong count in one would shift this column's
// later rows against the others', so the counts have to add up first.
void ChunkPages::MapWholeChunk() {
  std::vector<PageStart> starts;
  PageStart page = next_;
  while (page.values < chunk_->num_values()) {
    const PageHeader header = bytes_.HeaderAt(page.offset);
    if (header.values > 0) starts.push_back(page);
    page = After(page, header);
  }
  if (page.values != chunk_->num_values())
    throw Error(Error::kDataLoss, "a column's pages have too many values");
  range_.starts.Add(key_, starts);
}

bool ChunkPages::PassesOver(const PageHeader& header) {
  if (header.values > 0) {
    if (!is_flat() || next_.rows + header.values > range_.rows.begin)
      return false;
    found_.push_back(next_);
    last_page_bytes_ = header.size;
  }
  next_ = After(next_, header);
  return true;
}

void ChunkPages::ListWanted(std::vector<arrow::io::ReadRange>* out) {
  const Span chunk = bytes_.chunk();
  const int64_t data_start = std::max(chunk_->data_page_offset(), chunk.begin);
  while (is_flat() && next_.rows < range_.rows.begin) {
    const auto header = bytes_.HeldHeaderAt(next_.offset);
    if (header && !PassesOver(*header)) break;
    if (header) continue;
    bytes_.Drop({data_start, next_.offset});
    const int64_t held = bytes_.HeldEnd(next_.offset) - next_.offset;
    const bool hops =
        last_page_bytes_ == 0 || last_page_bytes_ >= kMinHoppedPageBytes;
    const int64_t size = hops ? ChunkBytes::kHeaderBytes : kThroughBytes;
    return bytes_.ListMissing({next_.offset, next_.offset + 16 * held + size},
                              out);
  }

  PageStart page = next_;
  int64_t end = -1;
  bool needs_dictionary = false;
  while (end < 0 && page.rows < range_.rows.end &&
         page.values < chunk_->num_values()) {
    const auto header = bytes_.HeldHeaderAt(page.offset);
    needs_dictionary |= header && header->uses_dictionary;
    if (!header || (!is_flat() && header->values > 0)) {
      const int64_t held = bytes_.HeldEnd(page.offset) - page.offset;
      const int64_t least =
          header ? header->size : 16 * held + ChunkBytes::kHeaderBytes;
      end = std::max(EstimatedEnd(page), page.offset + least);
    } else {
      page = After(page, *header);
    }
  }
  if (needs_dictionary)
    bytes_.ListMissing({chunk.begin, std::min(data_start, next_.offset)}, out);
  bytes_.ListMissing({next_.offset, end < 0 ? page.offset : end}, out);
}

// As if the rest of the chunk had rows of one size.
int64_t ChunkPages::EstimatedEnd(PageStart from) const {
  const int64_t end = bytes_.chunk().end;
  const int64_t start =
      std::clamp(chunk_->data_page_offset(), from.offset, end);
  const double share =
      1.0 * (range_.rows.end - from.rows) / (group_rows_ - from.rows);
  return start + std::min<int64_t>((end - start) * std::min(share, 1.0),
                                   kMaxEstimatedBytes);
}

int64_t ChunkPages::Begin() {
  while (next_.rows < range_.rows.begin &&
         PassesOver(bytes_.HeaderAt(next_.offset))) {
  }
  return range_.rows.begin - next_.rows;
}

std::unique_ptr<parquet::PageReader> ChunkPages::MakeReader(
    const parquet::ReaderProperties& properties) {
  return std::make_unique<Reader>(*this, properties, is_always_compressed_);
}

void ChunkPages::Finish() {
  if (range_.rows.end == group_rows_ && is_flat() && next_.rows != group_rows_)
    throw Error(Error::kDataLoss, "a column's pages have too many values");
  if (is_flat() && next_.rows < group_rows_) found_.push_back(next_);
  range_.starts.Add(key_, found_);
  if (!is_remote_ || !range_.is_continued) return;

  HeldBytes left;
  const int64_t start =
      range_.starts.Find(key_, range_.rows.end).value_or(next_).offset;
  const Span rest = {start, bytes_.HeldEnd(start)};
  if (rest.size() > 0 && range_.fetched.HasRoom(rest.size(), false))
    left[start] = bytes_.CopyOfHeld(rest);
  if (uses_dictionary_ && dictionary_.end <= start &&
      range_.fetched.HasRoom(dictionary_.size(), true))
    left[dictionary_.begin] = bytes_.CopyOfHeld(dictionary_);
  range_.fetched.Put(key_, range_.rows.end, std::move(left));
}

}  // namespace tfdata_ext
