#include "kernels/arrow/table/ipc_layout.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "arrow/buffer.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "arrow/util/key_value_metadata.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/ipc_flatbuffers.h"

namespace tfdata_ext {
namespace {

using arrow::ipc::Message;
using arrow::ipc::MessageType;

constexpr std::string_view kMagic = "ARROW1";
constexpr int64_t kTrailerBytes = 4 + kMagic.size();

class MappedHeaders : public IpcHeaders {
 public:
  explicit MappedHeaders(std::shared_ptr<arrow::Buffer> contents)
      : contents_(std::move(contents)) {}

  int64_t size() const override { return contents_->size(); }
  std::shared_ptr<arrow::Buffer> Bytes(int64_t offset,
                                       int64_t length) override {
    return arrow::SliceBuffer(contents_, offset, length);
  }
  std::unique_ptr<Message> MessageAt(int64_t offset, int64_t* end) override {
    return ReadMessageAt(contents_, offset, end);
  }

 private:
  const std::shared_ptr<arrow::Buffer> contents_;
};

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

template <typename Action>
void ForEachExtension(std::string_view schema, Action action) {
  constexpr std::string_view kKey = "ARROW:extension:name";
  for (size_t at = schema.find(kKey); at != schema.npos;
       at = schema.find(kKey, at + 1)) {
    action(const_cast<char*>(&schema[at]));
  }
}

// The mapping is private, so this copies a page and leaves the file as it is.
void HideMappedExtensions(std::string_view schema) {
  const uintptr_t page_size = sysconf(_SC_PAGESIZE);
  ForEachExtension(schema, [&](char* letter) {
    char* const page = letter - reinterpret_cast<uintptr_t>(letter) % page_size;
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
      throw std::bad_alloc();
    *letter = '_';
  });
}

}  // namespace

void HideExtensions(arrow::Buffer& schema) {
  ForEachExtension(std::string_view(schema),
                   [](char* letter) { *letter = '_'; });
}

std::shared_ptr<arrow::Buffer> MapIpc(const InputFile& file,
                                      bool hides_extensions) {
  Expect(file.size() > 0, "it is empty");
  const std::shared_ptr<arrow::Buffer> contents = file.Map();
  if (!hides_extensions) return contents;
  if (IsIpcFile(*contents)) {
    MappedHeaders headers(contents);
    HideMappedExtensions(
        std::string_view(*contents).substr(FindFooter(headers)));
  } else {
    int64_t end;
    ReadMessageAt(contents, 0, &end);
    HideMappedExtensions(std::string_view(*contents).substr(0, end));
  }
  return contents;
}

bool IsIpcFile(const arrow::Buffer& contents) {
  return std::string_view(contents).starts_with(kMagic);
}

std::unique_ptr<Message> ReadMessageAt(
    const std::shared_ptr<arrow::Buffer>& contents, int64_t offset,
    int64_t* end) {
  // Reading from a buffer allocates nothing, whatever length is declared.
  arrow::io::BufferReader reader(contents);
  Check(reader.Seek(offset));
  auto message = Unwrap(arrow::ipc::ReadMessage(&reader));
  if (end) *end = Unwrap(reader.Tell());
  return message;
}

IpcLayout::IpcLayout(const std::shared_ptr<arrow::Buffer>& contents) {
  MappedHeaders headers(contents);
  Scan(headers);
}

IpcLayout::IpcLayout(IpcHeaders& headers) { Scan(headers); }

void IpcLayout::Scan(IpcHeaders& headers) {
  const int64_t length = std::min<int64_t>(headers.size(), kMagic.size());
  IsIpcFile(*headers.Bytes(0, length)) ? ScanFile(headers)
                                       : ScanStream(headers);
}

void IpcLayout::ScanFile(IpcHeaders& headers) {
  const int64_t start = FindFooter(headers), length = headers.size() - start;
  footer = headers.Bytes(start, length);
  // Opening verifies the footer, and reads nothing before it.
  const auto alone = Unwrap(arrow::ConcatenateBuffers(
      {arrow::Buffer::FromString(std::string(8, '\0')), footer}));
  HideExtensions(*alone);
  Unwrap(arrow::ipc::RecordBatchFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(alone)));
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
  const auto schema = headers.MessageAt(0, &end);
  Expect(schema && schema->type() == MessageType::SCHEMA,
         "it does not start with a schema");
  is_addressable =
      !FlatTable(schema->header()).Scalar<int16_t>(kSchemaEndianness);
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
  batches.push_back({offset, rows, std::move(state)});
}

}  // namespace tfdata_ext
