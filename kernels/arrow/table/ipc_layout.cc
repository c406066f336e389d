#include "kernels/arrow/table/ipc_layout.h"

#include <algorithm>
#include <string_view>

#include "arrow/buffer.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "arrow/util/key_value_metadata.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/ipc_flatbuffers.h"
#include "kernels/core/base/limits.h"

namespace tfdata_ext {
namespace {

using arrow::ipc::Message;
using arrow::ipc::MessageType;
using Contents = std::shared_ptr<arrow::Buffer>;

constexpr std::string_view kMagic = "ARROW1";
constexpr int64_t kTrailerBytes = 4 + kMagic.size();
constexpr char kCutShort[] = "a message reaches past its end";

// Where the footer starts.
int64_t FindFooter(IpcHeaders& file) {
  constexpr char kMissing[] =
      "its footer is missing, so it may have been cut short";
  Expect(file.size() >= 8 + kTrailerBytes, kMissing);
  const int64_t end = file.size() - kTrailerBytes;
  const auto trailer = file.Bytes(end, kTrailerBytes);
  Expect(std::string_view(*trailer).ends_with(kMagic), kMissing);
  const uint32_t size = Load<uint32_t>(trailer->data());
  Expect(size <= end, "its footer is longer than the file");
  return end - size;
}

// The headers of the messages that a vector in the footer lists.
std::vector<arrow::io::ReadRange> Listed(const uint8_t* blocks) {
  std::vector<arrow::io::ReadRange> headers;
  for (int64_t i = 0; blocks && i < Load<uint32_t>(blocks); ++i) {
    const uint8_t* block = blocks + 4 + i * kFooterBlockBytes;
    headers.push_back({Load<int64_t>(block), Load<int32_t>(block + 8)});
  }
  return headers;
}

// A file's schema is in its footer. This puts a Message table before that.
Contents SchemaMessage(const Contents& footer) {
  struct {
    uint32_t root = 16;
    // The sizes of this list and of the table, and where each field is.
    uint16_t offsets[6] = {10, 12, 8, 10, 4};
    int32_t back_to_offsets = 12;
    uint32_t to_header;
    int16_t version;
    uint8_t header_is_schema = 1;
    uint8_t padding[5] = {};
  } table;
  static_assert(sizeof table == 32);
  const FlatTable fields(footer->data() + Load<uint32_t>(footer->data()));
  table.to_header = 12 + (fields.Child(kFooterSchema) - footer->data());
  table.version = fields.Scalar<int16_t>(kFooterVersion);
  return Unwrap(
      arrow::ConcatenateBuffers({arrow::Buffer::Wrap(&table, 1), footer}));
}

void HideExtensions(arrow::Buffer& schema) {
  constexpr std::string_view kKey = "ARROW:extension:name";
  const std::string_view text(schema);
  for (size_t at = 0; (at = text.find(kKey, at)) != text.npos;)
    schema.mutable_data()[at] = '_';
}

}  // namespace

Contents IpcHeaders::Bytes(int64_t offset, int64_t length) {
  Expect(offset >= 0 && length >= 0 && length <= size() - offset, kCutShort);
  return Unwrap(View(offset, length)->CopySlice(0, length));
}

std::unique_ptr<Message> IpcHeaders::MessageAt(int64_t offset, int64_t* end) {
  const auto next_word = [&] {
    const int32_t word = Load<int32_t>(Bytes(offset, 4)->data());
    offset += 4;
    return word;
  };
  int32_t length = next_word();
  // Since Arrow 0.15 a marker comes before the length.
  if (length == -1) length = next_word();
  *end = offset;
  if (length == 0) return nullptr;
  auto message = Unwrap(Message::Open(Bytes(offset, length), nullptr));
  const int64_t body = message->body_length();
  Expect(body >= 0 && body <= size() - offset - length, kCutShort);
  *end = offset + length + body;
  return message;
}

int64_t MappedHeaders::size() const { return contents_->size(); }

Contents MappedHeaders::View(int64_t offset, int64_t length) {
  return arrow::SliceBuffer(contents_, offset, length);
}

IpcLayout::IpcLayout(IpcHeaders& headers) {
  const int64_t length = std::min<int64_t>(headers.size(), kMagic.size());
  std::string_view(*headers.Bytes(0, length)) == kMagic ? ScanFile(headers)
                                                        : ScanStream(headers);
}

IpcLayout IpcLayout::Of(const std::shared_ptr<MappedFile>& file) {
  MappedHeaders headers(file);
  return file->Reading([&] { return IpcLayout(headers); });
}

std::unique_ptr<Message> IpcLayout::Schema(bool hides_extensions) const {
  const Contents metadata = Unwrap(schema->CopySlice(0, schema->size()));
  if (hides_extensions) HideExtensions(*metadata);
  return Unwrap(Message::Open(metadata, nullptr));
}

void IpcLayout::ScanFile(IpcHeaders& headers) {
  const int64_t start = FindFooter(headers), length = headers.size() - start;
  const Contents footer = headers.Bytes(start, length);
  // Opening verifies the footer, and reads nothing before it.
  const auto alone = Unwrap(arrow::ConcatenateBuffers(
      {arrow::Buffer::FromString(std::string(8, '\0')), footer}));
  HideExtensions(*alone);
  Unwrap(arrow::ipc::RecordBatchFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(alone)));
  schema = SchemaMessage(footer);
  const FlatTable table(footer->data() + Load<uint32_t>(footer->data()));
  is_addressable =
      !FlatTable(table.Child(kFooterSchema)).Scalar<int16_t>(kSchemaEndianness);

  // In a file, every batch sees all dictionaries, as if they were one chain.
  std::vector<arrow::io::ReadRange> listed =
      Listed(table.Child(kFooterDictionaries));
  const auto state = std::make_shared<DictionaryState>();
  for (const arrow::io::ReadRange& header : listed) {
    (*state)[0] = dictionaries.size();
    dictionaries.push_back({header.offset, (*state)[0] - 1});
  }
  const auto listed_batches = Listed(table.Child(kFooterBatches));
  listed.insert(listed.end(), listed_batches.begin(), listed_batches.end());
  headers.WillNeed(listed);
  int64_t end = 0;
  for (const arrow::io::ReadRange& header : listed_batches) {
    int64_t batch_end;
    AddBatch(headers.MessageAt(header.offset, &batch_end).get(), header.offset,
             state);
    end = std::max(end, batch_end);
  }
  // A flipped count in the footer would otherwise drop the last batches unseen.
  if (end == 0 || end >= start - 8) return;
  try {
    const auto next = headers.MessageAt(end, &end);
    if (!next || next->type() != MessageType::RECORD_BATCH) return;
  } catch (const Error& error) {
    if (error.code() != Error::kDataLoss) throw;
    return;  // Writers may put anything before the footer.
  }
  Expect(false, "it has record batches that its footer does not list");
}

void IpcLayout::ScanStream(IpcHeaders& headers) {
  int64_t end;
  const auto first = headers.MessageAt(0, &end);
  Expect(first && first->type() == MessageType::SCHEMA,
         "it does not start with a schema");
  schema = first->metadata();
  is_addressable =
      !FlatTable(first->header()).Scalar<int16_t>(kSchemaEndianness);
  auto state = std::make_shared<DictionaryState>();
  while (end < headers.size()) {
    const int64_t offset = end;
    const auto message = headers.MessageAt(offset, &end);
    if (!message) {
      Expect(end == headers.size(),
             "bytes follow its end marker, as when two streams are joined in "
             "one file");
      // The first half of a marker also starts every message.
      Expect(Load<int32_t>(headers.Bytes(end - 4, 4)->data()) == 0,
             "it is cut short");
      return;
    }
    if (message->type() != MessageType::DICTIONARY_BATCH) {
      AddBatch(message.get(), offset, state);
      continue;
    }
    const FlatTable header(message->header());
    const int64_t id = header.Scalar<int64_t>(kDictionaryId);
    const bool is_delta = header.Scalar<uint8_t>(kDictionaryIsDelta);
    Expect(!is_delta || state->contains(id),
           "it extends a dictionary that it lacks");
    dictionaries.push_back({offset, is_delta ? state->at(id) : -1});
    is_addressable &= !is_delta;
    if (state.use_count() > 1)
      state = std::make_shared<DictionaryState>(*state);
    (*state)[id] = dictionaries.size() - 1;
  }
  has_end_marker = false;
}

void IpcLayout::AddBatch(const Message* message, int64_t offset,
                         std::shared_ptr<const DictionaryState> state) {
  Expect(message && message->type() == MessageType::RECORD_BATCH,
         "something else is in the place of a record batch");
  const FlatTable header(message->header());
  const int64_t rows = header.Scalar<int64_t>(kBatchLength);
  const uint8_t* nodes = header.Child(kBatchNodes);
  const bool has_columns = nodes && Load<uint32_t>(nodes) > 0;
  Expect(rows >= 0 && (!has_columns || Load<int64_t>(nodes + 4) == rows),
         "a record batch and its first column differ in length");
  // Arrow 0.17 named the codec in the message's metadata.
  const auto& metadata = message->custom_metadata();
  is_addressable &=
      !header.Child(kBatchCompression) &&
      !(metadata && metadata->Contains("ARROW:experimental_compression"));
  int64_t item_bytes = 0;
  for (int64_t i = 0; has_columns && i < Load<uint32_t>(nodes); ++i) {
    const int64_t length = Load<int64_t>(nodes + 4, 2 * i);
    if (length > 0 && length != rows)
      item_bytes = SaturatingAdd(item_bytes, SaturatingMultiply(length, 4));
  }
  batches.push_back({offset, rows, std::max(message->body_length(), item_bytes),
                     std::move(state)});
}

}  // namespace tfdata_ext
