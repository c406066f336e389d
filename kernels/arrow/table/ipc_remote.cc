#include "kernels/arrow/table/ipc_remote.h"

#include <algorithm>
#include <cstring>

#include "arrow/extension_type.h"
#include "arrow/type.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/read_ahead.h"
#include "kernels/arrow/table/ipc_flatbuffers.h"

namespace tfdata_ext {
namespace {

using arrow::io::ReadRange;
using arrow::ipc::Message;
using Bytes = StoredObject::Bytes;

constexpr int64_t kKeptHeaderBytes = 256 << 20;
// A stream's headers are found one from another. Downloading a body up to this
// size takes less time than a request for the header behind it.
constexpr int64_t kMaxPassedBodyBytes = 1 << 20;
constexpr int64_t kUsualHeaderBytes = 4 << 10;

// How many of a record batch's buffers a column has. Each view type in it takes
// the next of `variadic`.
int64_t CountBuffers(const arrow::DataType& type,
                     std::vector<int64_t>* variadic) {
  if (type.id() == arrow::Type::EXTENSION) {
    return CountBuffers(
        *static_cast<const arrow::ExtensionType&>(type).storage_type(),
        variadic);
  }
  const arrow::DataTypeLayout layout = type.layout();
  int64_t count = std::ranges::count_if(layout.buffers, [](const auto& buffer) {
    return buffer.kind != arrow::DataTypeLayout::ALWAYS_NULL;
  });
  if (layout.variadic_spec && !variadic->empty()) {
    count += static_cast<uint32_t>(variadic->back());
    variadic->pop_back();
  }
  for (const auto& child : type.fields())
    count += CountBuffers(*child->type(), variadic);
  return count;
}

// For each of a batch's buffers, whether one of `fields` has it. Empty where
// the header is not as expected, as for unions before Arrow 1.0.
std::vector<bool> WantedBuffers(const FlatTable& batch,
                                const arrow::Schema& schema,
                                const std::vector<int>& fields) {
  const uint8_t* buffers = batch.Child(kBatchBuffers);
  const uint8_t* counts = batch.Child(kBatchVariadicCounts);
  const size_t total = buffers ? Load<uint32_t>(buffers) : 0;
  std::vector<int64_t> variadic;
  for (int64_t i = counts ? Load<uint32_t>(counts) : 0; i > 0; --i)
    variadic.push_back(Load<int64_t>(counts + 4, i - 1));
  std::vector<bool> wanted;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const size_t count = CountBuffers(*schema.field(i)->type(), &variadic);
    if (count > total - wanted.size()) return {};
    wanted.insert(wanted.end(), count, std::ranges::binary_search(fields, i));
  }
  return wanted.size() == total ? wanted : std::vector<bool>();
}

}  // namespace

class RemoteIpc::Scanner : public IpcHeaders {
 public:
  explicit Scanner(RemoteIpc* file) : file_(*file), ahead_(file->object_) {}

  int64_t size() const override { return file_.object_->size(); }

  std::shared_ptr<arrow::Buffer> View(int64_t offset, int64_t length) override {
    if (const auto after = held_.upper_bound(offset); after != held_.begin()) {
      const auto& [start, bytes] = *std::prev(after);
      if (offset + length <= start + bytes->size())
        return arrow::SliceBuffer(bytes, offset - start, length);
    }
    if (!reads_through_) {
      const int64_t more = std::clamp(size() - offset, length,
                                      std::max(length, kUsualHeaderBytes));
      held_ = {{offset, file_.object_->Peek({offset, more})}};
      return arrow::SliceBuffer(held_[offset], 0, length);
    }
    return ahead_.Read({offset, length});
  }

  std::unique_ptr<Message> MessageAt(int64_t offset, int64_t* end) override {
    auto message = IpcHeaders::MessageAt(offset, end);
    if (!message) return nullptr;
    const int64_t body = message->body_length();
    file_.headers_[offset] = {message->metadata(), *end - body};
    reads_through_ = is_stream_ && offset > 0 && body <= kMaxPassedBodyBytes &&
                     size() - *end > 8;
    return message;
  }

  void WillNeed(const std::vector<ReadRange>& ranges) override {
    is_stream_ = false;
    std::vector<ReadRange> sound = ranges;
    std::erase_if(sound, [&](ReadRange range) {
      return range.offset < 0 || range.length < 0 ||
             range.length > size() - range.offset;
    });
    const auto fetched = file_.object_->Fetch(sound);
    for (size_t i = 0; i < sound.size(); ++i)
      held_[sound[i].offset] = fetched[i];
  }

 private:
  RemoteIpc& file_;
  ReadAhead ahead_;
  bool is_stream_ = true;
  bool reads_through_ = false;
  std::map<int64_t, StoredObject::Bytes> held_;  // By offset.
};

std::shared_ptr<const RemoteIpc> RemoteIpc::Of(
    const std::shared_ptr<StoredObject>& object) {
  static auto* const kept = new RecentlyUsed<const RemoteIpc>(kKeptHeaderBytes);
  if (auto found = kept->Find(object->id())) return found;
  const auto file = std::make_shared<const RemoteIpc>(object);
  int64_t bytes = file->layout().schema->size();
  for (const auto& [offset, header] : file->headers_)
    bytes += header.metadata->capacity() + 256;  // With what holds it.
  kept->Keep(object->id(), file, bytes);
  return file;
}

RemoteIpc::RemoteIpc(std::shared_ptr<StoredObject> object)
    : object_(std::move(object)) {
  Scanner scanner(this);
  layout_.emplace(scanner);
  layout_->is_addressable = false;
  int64_t end;
  for (const IpcLayout::Dictionary& dictionary : layout_->dictionaries) {
    Expect(headers_.contains(dictionary.offset) ||
               scanner.MessageAt(dictionary.offset, &end),
           "a dictionary is missing");
  }
}

// The wanted buffers are laid end to end, and the header is changed to say so.
// So a block holds no memory for other columns.
std::unique_ptr<Message> RemoteIpc::Fetch(
    int64_t offset, const arrow::Schema& schema,
    const std::vector<int>& fields) const {
  const Header& header = headers_.at(offset);
  const Bytes metadata =
      Unwrap(header.metadata->CopySlice(0, header.metadata->size()));
  const auto message = Unwrap(Message::Open(metadata, nullptr));
  const int64_t body_length = message->body_length();
  std::vector<bool> wanted;
  if (message->type() == arrow::ipc::MessageType::RECORD_BATCH &&
      !fields.empty()) {
    wanted = WantedBuffers(FlatTable(message->header()), schema, fields);
  }
  if (std::ranges::count(wanted, false) == 0) {
    const Bytes body = object_->Fetch({{header.body_offset, body_length}})[0];
    return Unwrap(Message::Open(metadata, body));
  }

  auto* const buffers = const_cast<uint8_t*>(
      FlatTable(message->header()).Child(kBatchBuffers) + 4);
  std::vector<ReadRange> ranges;
  std::vector<int64_t> places;
  int64_t size = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    int64_t entry[2] = {};
    if (wanted[i]) {
      const int64_t start = Load<int64_t>(buffers, 2 * i);
      const int64_t length = Load<int64_t>(buffers, 2 * i + 1);
      Expect(start >= 0 && length >= 0 && length <= body_length - start &&
                 size <= body_length + 8 * i,
             "a buffer lies outside its record batch");
      ranges.push_back({header.body_offset + start, length});
      places.push_back(entry[0] = size);
      entry[1] = length;
      size += (length + 7) / 8 * 8;
    }
    std::memcpy(buffers + i * sizeof entry, entry, sizeof entry);
  }
  const std::vector<Bytes> fetched = object_->Fetch(ranges);
  const Bytes body = Unwrap(arrow::AllocateBuffer(size));
  for (size_t i = 0; i < fetched.size(); ++i) {
    std::copy_n(fetched[i]->data(), fetched[i]->size(),
                body->mutable_data() + places[i]);
  }
  return Unwrap(Message::Open(metadata, body));
}

}  // namespace tfdata_ext
