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
#include "kernels/core/base/number.h"

namespace tfdata_ext {
namespace {

using arrow::ipc::Message;
using arrow::ipc::MessageType;

constexpr std::string_view kMagic = "ARROW1";
constexpr int64_t kTrailerBytes = 4 + kMagic.size();

// Field numbers and sizes from Arrow's Message.fbs, Schema.fbs and File.fbs.
constexpr int kSchemaEndianness = 0;
constexpr int kBatchLength = 0, kBatchNodes = 1, kBatchCompression = 3;
constexpr int kDictionaryId = 0, kDictionaryIsDelta = 2;
constexpr int kFooterSchema = 1, kFooterBatches = 3;
constexpr int kFooterBlockBytes = 24;

void Expect(bool condition, const char* damage) {
  if (!condition) throw Error(Error::kDataLoss, damage);
}

// A flatbuffer table that Arrow has verified. Arrow's API tells a batch's
// length only after decompressing it.
class FlatTable {
 public:
  explicit FlatTable(const void* table)
      : table_(static_cast<const uint8_t*>(table)) {
    Expect(table, "a header is empty");
  }

  template <typename T>
  T Scalar(int field) const {
    return Field(field) ? Load<T>(Field(field)) : T{};
  }
  // A table, or a vector, which starts with its length. Null if absent.
  const uint8_t* Child(int field) const {
    return Field(field) ? Field(field) + Load<uint32_t>(Field(field)) : nullptr;
  }

 private:
  const uint8_t* Field(int field) const {
    const uint8_t* offsets = table_ - Load<int32_t>(table_);
    if (4 + 2 * field >= Load<uint16_t>(offsets)) return nullptr;
    const uint16_t offset = Load<uint16_t>(offsets, 2 + field);
    return offset ? table_ + offset : nullptr;
  }

  const uint8_t* table_;
};

std::string_view Footer(std::string_view file) {
  Expect(file.size() >= 8 + kTrailerBytes && file.ends_with(kMagic),
         "its footer is missing, so it may have been cut short");
  file.remove_suffix(kTrailerBytes);
  const uint32_t size = Load<uint32_t>(file.data() + file.size());
  Expect(size <= file.size(), "its footer is longer than the file");
  return file.substr(file.size() - size);
}

// The mapping is private, so this copies a page and leaves the file as it is.
void HideExtensions(std::string_view schema) {
  constexpr std::string_view kKey = "ARROW:extension:name";
  const uintptr_t page_size = sysconf(_SC_PAGESIZE);
  for (size_t at = schema.find(kKey); at != schema.npos;
       at = schema.find(kKey, at + 1)) {
    char* const letter = const_cast<char*>(&schema[at]);
    char* const page = letter - reinterpret_cast<uintptr_t>(letter) % page_size;
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
      throw std::bad_alloc();
    *letter = '_';
  }
}

}  // namespace

std::shared_ptr<arrow::Buffer> MapIpc(const InputFile& file,
                                      bool hides_extensions) {
  Expect(file.size() > 0, "it is empty");
  const std::shared_ptr<arrow::Buffer> contents = file.Map();
  if (!hides_extensions) return contents;
  if (IsIpcFile(*contents)) {
    HideExtensions(Footer(std::string_view(*contents)));
  } else {
    int64_t end;
    ReadMessageAt(contents, 0, &end);
    HideExtensions(std::string_view(*contents).substr(0, end));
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
  IsIpcFile(*contents) ? ScanFile(contents) : ScanStream(contents);
}

void IpcLayout::ScanFile(const std::shared_ptr<arrow::Buffer>& contents) {
  // Opening verifies the footer.
  Unwrap(arrow::ipc::RecordBatchFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(contents)));
  const char* bytes = Footer(std::string_view(*contents)).data();
  const FlatTable footer(bytes + Load<uint32_t>(bytes));
  is_addressable = !FlatTable(footer.Child(kFooterSchema))
                        .Scalar<int16_t>(kSchemaEndianness);
  const uint8_t* blocks = footer.Child(kFooterBatches);
  int64_t end = 0;
  for (int64_t i = 0; blocks && i < Load<uint32_t>(blocks); ++i) {
    const int64_t offset = Load<int64_t>(blocks + 4 + i * kFooterBlockBytes);
    int64_t batch_end;
    AddBatch(ReadMessageAt(contents, offset, &batch_end).get(), offset,
             nullptr);
    end = std::max(end, batch_end);
  }
  // A flipped count in the footer would otherwise drop the last batches unseen.
  if (end == 0 || end >= bytes - contents->data_as<char>() - 8) return;
  try {
    const auto next = ReadMessageAt(contents, end);
    if (!next || next->type() != MessageType::RECORD_BATCH) return;
  } catch (const Error&) {
    return;  // Writers may put anything before the footer.
  }
  Expect(false, "it has record batches that its footer does not list");
}

void IpcLayout::ScanStream(const std::shared_ptr<arrow::Buffer>& contents) {
  int64_t end;
  const auto schema = ReadMessageAt(contents, 0, &end);
  Expect(schema && schema->type() == MessageType::SCHEMA,
         "it does not start with a schema");
  is_addressable =
      !FlatTable(schema->header()).Scalar<int16_t>(kSchemaEndianness);
  auto state = std::make_shared<DictionaryState>();
  while (end < contents->size()) {
    const int64_t offset = end;
    const auto message = ReadMessageAt(contents, offset, &end);
    if (!message) {
      Expect(end == contents->size(),
             "bytes follow its end marker, as when two streams are joined in "
             "one file");
      // The first half of a marker also starts every message.
      Expect(Load<int32_t>(contents->data() + end - 4) == 0, "it is cut short");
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
