#include "kernels/arrow/table/chunk_pages.h"

#include <algorithm>
#include <cstring>

#include "arrow/util/config.h"
#include "kernels/arrow/base/result.h"
#include "kernels/core/base/limits.h"
#include "parquet/column_page.h"

namespace tfdata_ext {
namespace {

// Each header takes a request, so small pages, or very many, are fetched
// through.
constexpr int64_t kMinHoppedPageBytes = 1 << 10, kMaxHops = 128,
                  kThroughBytes = 256 << 10;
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

// The levels in front of a page of version 1, after their length.
std::string_view TakeLevels(std::string_view& bytes) {
  uint32_t size = 0;
  if (bytes.size() >= sizeof(size))
    std::memcpy(&size, bytes.data(), sizeof(size));
  if (bytes.size() < sizeof(size) + uint64_t{size})
    throw Error(Error::kDataLoss, "a page has too few levels");
  return std::exchange(bytes, bytes.substr(sizeof(size) + size))
      .substr(sizeof(size), size);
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
         Keeping keeping)
      : pages_(pages), properties_(properties), keeping_(keeping) {}

  void set_max_page_header_size(uint32_t) override {}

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
      if (header.values > pages_.chunk_->num_values() - next.values)
        throw Error(Error::kDataLoss, "a column's pages have too many values");
      const auto page =
          Decompressed(next.offset, header, keeping_ == kKeepsAll);
      int64_t rows = header.values;
      bool begins_with_row = pages_.is_flat();
      const auto contents = pages_.is_flat() || !pages_.range_.starts
                                ? std::nullopt
                                : pages_.ContentsOf(*page);
      if (contents && counts_rows_) {
        const PageRows own(*contents, pages_.column_.max_repetition_level());
        rows = own.count;
        begins_with_row = own.begins_with_one;
      }
      counts_rows_ &= contents.has_value();
      if (begins_with_row) {
        pages_.found_.push_back(next);
        pages_.bytes_.Drop({pages_.dictionary_.end, next.offset});
      }
      next = {next.offset + header.size, next.rows + rows,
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
    return Decompressed(offset, header, keeping_ != kKeepsNone);
  }

  std::shared_ptr<parquet::Page> Decompressed(int64_t offset,
                                              const PageHeader& header,
                                              bool keeps) {
    if (!decompressor_) {
      decompressor_ =
          Open(stream_, kInt64Max, pages_.chunk_->compression(), properties_,
#if ARROW_VERSION_MAJOR >= 25
               pages_.column_,
#endif
               pages_.is_always_compressed_);
    }
    stream_->Set(pages_.bytes_.PageAt(offset, header.size));
    const auto page = decompressor_->NextPage();
    if (!page || (page->type() == parquet::PageType::DICTIONARY_PAGE) !=
                     (header.kind == PageHeader::kDictionary))
      throw Error(Error::kDataLoss, "a page's header is damaged");
    stream_->Set(nullptr);
    if (keeps)
      decompressor_.reset();  // It would write the next page over this.
    return page;
  }

  ChunkPages& pages_;
  const std::shared_ptr<OnePage> stream_ = std::make_shared<OnePage>();
  const parquet::ReaderProperties& properties_;
  const Keeping keeping_;
  std::unique_ptr<parquet::PageReader> decompressor_;
  // Until a page of lists has not told its rows.
  bool counts_rows_ = true;
};

ChunkPages::ChunkPages(const InputFile& file,
                       const parquet::FileMetaData& metadata, int group,
                       int column, const RowRange& range, HeldBytes held)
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
             is_remote_ && range.fetched
                 ? range.fetched->Take(key_, range.rows.begin)
                 : std::move(held)),
      next_{bytes_.chunk().begin, 0, 0} {
  if (is_flat() && chunk_->num_values() != group_rows_)
    throw Error(Error::kDataLoss, "a column has another length");
  if (!range.starts) return;
  if (!is_remote_ && is_flat() && !range.starts->Find(key_, 0)) MapWholeChunk();
  next_ = range.starts->Find(key_, range.rows.begin).value_or(next_);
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
  range_.starts->Add(key_, starts);
}

bool ChunkPages::PassesOver(const PageHeader& header) {
  if (header.values > 0) {
    if (!is_flat() || next_.rows + header.values > range_.rows.begin)
      return false;
    found_.push_back(next_);
    last_passed_ = header;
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
    const int64_t pages = (range_.rows.begin - next_.rows) /
                          std::max<int64_t>(last_passed_.values, 1);
    const bool hops =
        last_passed_.values == 0 ||
        (last_passed_.size >= kMinHoppedPageBytes && pages <= kMaxHops);
    const int64_t size =
        ChunkBytes::kHeaderBytes +
        (hops ? 0
              : std::min(SaturatingMultiply(pages, last_passed_.size),
                         kThroughBytes));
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

// Where an earlier epoch found it, or else as if the rest of the chunk had rows
// of one size.
int64_t ChunkPages::EstimatedEnd(PageStart from) const {
  if (const auto known = is_flat()
                             ? range_.starts->FindFrom(key_, range_.rows.end)
                             : std::nullopt)
    return std::min(known->offset, from.offset + kMaxEstimatedBytes);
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
    const parquet::ReaderProperties& properties, Keeping keeping) {
  return std::make_unique<Reader>(*this, properties, keeping);
}

std::optional<PageContents> ChunkPages::ContentsOf(
    const parquet::Page& page) const {
  PageContents contents;
  contents.owner = page.buffer();
  std::string_view& bytes = contents.values = std::string_view(*page.buffer());
  if (page.type() == parquet::PageType::DICTIONARY_PAGE) {
    contents.kind = PageContents::kDictionary;
    contents.count =
        static_cast<const parquet::DictionaryPage&>(page).num_values();
    return contents;
  }
  contents.count = static_cast<const parquet::DataPage&>(page).num_values();
  if (uses_dictionary_) contents.kind = PageContents::kIndices;
  if (page.type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& own = static_cast<const parquet::DataPageV2&>(page);
    const uint64_t first = uint32_t(own.repetition_levels_byte_length()),
                   second = uint32_t(own.definition_levels_byte_length());
    if (first + second > bytes.size())
      throw Error(Error::kDataLoss, "a page has too few levels");
    contents.repetitions = bytes.substr(0, first);
    contents.definitions = bytes.substr(first, second);
    bytes.remove_prefix(first + second);
    return contents;
  }
  const auto& own = static_cast<const parquet::DataPageV1&>(page);
  if (!is_flat()) {
    if (own.repetition_level_encoding() != parquet::Encoding::RLE) return {};
    contents.repetitions = TakeLevels(bytes);
  }
  if (column_.max_definition_level() > 0) {
    if (own.definition_level_encoding() != parquet::Encoding::RLE) return {};
    contents.definitions = TakeLevels(bytes);
  }
  return contents;
}

void ChunkPages::Finish() {
  if (is_flat() && next_.rows < group_rows_) found_.push_back(next_);
  range_.starts->Add(key_, found_);
  if (!is_remote_ || !range_.is_continued) return;

  HeldBytes left;
  const int64_t start =
      range_.starts->Find(key_, range_.rows.end).value_or(next_).offset;
  const Span rest = {start, bytes_.HeldEnd(start)};
  if (rest.size() > 0 && range_.fetched->HasRoom(rest.size(), false))
    left[start] = bytes_.CopyOfHeld(rest);
  if (uses_dictionary_ && dictionary_.end <= start &&
      range_.fetched->HasRoom(dictionary_.size(), true))
    left[dictionary_.begin] = bytes_.CopyOfHeld(dictionary_);
  range_.fetched->Put(key_, range_.rows.end, std::move(left));
}

}  // namespace tfdata_ext
