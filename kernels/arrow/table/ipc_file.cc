#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "arrow/array/data.h"
#include "arrow/ipc/reader.h"
#include "arrow/record_batch.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/ipc_layout.h"
#include "kernels/arrow/table/ipc_remote.h"
#include "kernels/arrow/table/table_file.h"

namespace tfdata_ext {
namespace {

namespace ipc = arrow::ipc;

// Without the mapped buffers, but for those of dictionaries.
std::shared_ptr<arrow::ArrayData> Copied(const arrow::ArrayData& array) {
  const auto copy = array.Copy();
  for (auto& buffer : copy->buffers) {
    if (buffer && !buffer->is_mutable())
      buffer = Unwrap(buffer->CopySlice(0, buffer->size(), DecodePool()));
  }
  for (auto& child : copy->child_data) child = Copied(*child);
  return copy;
}

// Decodes batches in any order, for one thread at a time.
//
// Arrow's reader of files copies a batch of which only some columns are wanted,
// and its reader of streams starts at the start. So the latter is shown just
// the messages that one batch needs.
class Decoder {
 public:
  // The schema's offset is 0.
  using MessageAt =
      std::function<std::unique_ptr<ipc::Message>(int64_t offset)>;

  Decoder(MessageAt message_at, const IpcLayout& layout,
          const ipc::IpcReadOptions& options)
      : layout_(layout) {
    auto feed = std::make_unique<Feed>();
    feed->message_at = std::move(message_at);
    feed->offsets = {0};
    offsets_ = &feed->offsets;
    reader_ =
        Unwrap(ipc::RecordBatchStreamReader::Open(std::move(feed), options));
  }

  std::shared_ptr<arrow::Schema> schema() const { return reader_->schema(); }

  std::shared_ptr<arrow::RecordBatch> Decode(int64_t batch) {
    if (batch >= layout_.batches.size())
      throw Error(Error::kDataLoss, "it is missing");
    for (const auto& [id, latest] : *layout_.batches[batch].dictionaries) {
      int64_t& applied = applied_.try_emplace(id, -1).first->second;
      for (int64_t i = latest; i >= 0 && i != applied;
           i = layout_.dictionaries[i].previous) {
        offsets_->push_back(layout_.dictionaries[i].offset);
      }
      applied = latest;
    }
    std::sort(offsets_->begin(), offsets_->end());
    offsets_->push_back(layout_.batches[batch].offset);
    return Unwrap(reader_->Next());
  }

 private:
  struct Feed : ipc::MessageReader {
    arrow::Result<std::unique_ptr<ipc::Message>> ReadNextMessage() override {
      if (offsets.empty())
        return arrow::Status::Invalid("a dictionary is missing");
      const int64_t offset = offsets.front();
      offsets.pop_front();
      try {
        return message_at(offset);
      } catch (const Error& error) {
        return StatusCarrying(error);
      }
    }

    MessageAt message_at;
    std::deque<int64_t> offsets;
  };

  const IpcLayout& layout_;
  std::deque<int64_t>* offsets_;  // Owned by `reader_`.
  IpcLayout::DictionaryState applied_;
  std::shared_ptr<ipc::RecordBatchStreamReader> reader_;
};

class IpcFile : public TableFile {
 public:
  IpcFile(const InputFile& file, const ReadOptions& options)
      : TableFile(file),
        hides_extensions_(!options.keeps_stored_types),
        reads_in_place_(options.reads_in_place) {
    if (file.object()) {
      remote_ = RemoteIpc::Of(file.object());
    } else {
      mapped_ = file.Map();
      mapped_layout_ = IpcLayout::Of(mapped_);
    }
    options_.use_threads = false;
    options_.memory_pool = DecodePool();
    schema_ = NewDecoder()->schema();
    std::set<int> fields;
    for (const ColumnPath& column : options.columns)
      fields.insert(schema_->GetFieldIndex(column[0]));
    fields.erase(-1);
    options_.included_fields.assign(fields.begin(), fields.end());
  }

  std::shared_ptr<const Origin> origin() const override {
    return reads_in_place_ ? mapped_ : nullptr;
  }

 private:
  Pieces Decode(int64_t block, int64_t) override {
    if (remote_) return OnePiece(DecodeBatch(block));
    return OnePiece(mapped_->Reading([&] {
      const auto batch = DecodeBatch(block);
      if (reads_in_place_) return batch;
      arrow::ArrayDataVector columns = batch->column_data();
      for (auto& column : columns) column = Copied(*column);
      return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(),
                                      columns);
    }));
  }

  std::shared_ptr<arrow::RecordBatch> DecodeBatch(int64_t block) {
    std::unique_ptr<Decoder> decoder;
    if (std::lock_guard lock(mutex_); !idle_.empty()) {
      decoder = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!decoder) decoder = NewDecoder();
    // A decoder that throws is dropped, since its dictionaries are in doubt.
    auto batch = decoder->Decode(block);
    std::lock_guard lock(mutex_);
    idle_.push_back(std::move(decoder));
    return batch;
  }

  std::unique_ptr<Decoder> NewDecoder() const {
    const IpcLayout& layout = remote_ ? remote_->layout() : *mapped_layout_;
    const auto message_at = [this, &layout](int64_t offset) {
      if (offset == 0) return layout.Schema(hides_extensions_);
      return remote_
                 ? remote_->Fetch(offset, *schema_, options_.included_fields)
                 : MappedMessage(offset);
    };
    return std::make_unique<Decoder>(message_at, layout, options_);
  }

  std::unique_ptr<ipc::Message> MappedMessage(int64_t offset) const {
    int64_t end;
    const auto header = MappedHeaders(mapped_).MessageAt(offset, &end);
    if (!header) throw Error(Error::kDataLoss, "it is missing");
    const int64_t size = header->body_length();
    // A dictionary is copied once, and not with each batch.
    const bool copies = header->type() == ipc::MessageType::DICTIONARY_BATCH &&
                        !reads_in_place_;
    return Unwrap(ipc::Message::Open(
        header->metadata(),
        copies ? Unwrap(mapped_->CopySlice(end - size, size, DecodePool()))
               : arrow::SliceBuffer(mapped_, end - size, size)));
  }

  const bool hides_extensions_;
  const bool reads_in_place_;
  std::shared_ptr<const RemoteIpc> remote_;  // Or else the next two.
  std::shared_ptr<MappedFile> mapped_;
  std::optional<IpcLayout> mapped_layout_;
  std::shared_ptr<arrow::Schema> schema_;
  ipc::IpcReadOptions options_ = ipc::IpcReadOptions::Defaults();
  std::mutex mutex_;
  std::vector<std::unique_ptr<Decoder>> idle_;
};

}  // namespace

std::unique_ptr<TableFile> OpenIpc(const InputFile& file,
                                   const ReadOptions& options) {
  return std::make_unique<IpcFile>(file, options);
}

}  // namespace tfdata_ext
