#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/ipc_layout.h"
#include "kernels/arrow/table/ipc_remote.h"
#include "kernels/arrow/table/table_file.h"

namespace tfdata_ext {
namespace {

namespace ipc = arrow::ipc;
using Contents = std::shared_ptr<arrow::Buffer>;

// Decodes batches in any order, for one thread at a time.
class Decoder {
 public:
  virtual ~Decoder() = default;
  virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  virtual std::shared_ptr<arrow::RecordBatch> Decode(int64_t batch) = 0;
};

class FileDecoder : public Decoder {
 public:
  FileDecoder(const Contents& contents, const ipc::IpcReadOptions& options)
      : reader_(Unwrap(ipc::RecordBatchFileReader::Open(
            std::make_shared<arrow::io::BufferReader>(contents), options))) {}

  std::shared_ptr<arrow::Schema> schema() const override {
    return reader_->schema();
  }

  std::shared_ptr<arrow::RecordBatch> Decode(int64_t batch) override {
    if (batch >= reader_->num_record_batches())
      throw Error(Error::kDataLoss, "it is missing");
    return Unwrap(reader_->ReadRecordBatch(batch));
  }

 private:
  std::shared_ptr<ipc::RecordBatchFileReader> reader_;
};

// Arrow reads a stream only from its start. This shows it just the messages
// that one batch needs.
class StreamDecoder : public Decoder {
 public:
  // The schema's offset is 0.
  using MessageAt =
      std::function<std::unique_ptr<ipc::Message>(int64_t offset)>;

  StreamDecoder(MessageAt message_at, const IpcLayout& layout,
                const ipc::IpcReadOptions& options)
      : layout_(layout) {
    auto feed = std::make_unique<Feed>();
    feed->message_at = std::move(message_at);
    feed->offsets = {0};
    offsets_ = &feed->offsets;
    reader_ =
        Unwrap(ipc::RecordBatchStreamReader::Open(std::move(feed), options));
  }

  std::shared_ptr<arrow::Schema> schema() const override {
    return reader_->schema();
  }

  std::shared_ptr<arrow::RecordBatch> Decode(int64_t batch) override {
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
      : TableFile(file), hides_extensions_(!options.keeps_stored_types) {
    if (file.object()) {
      remote_ = RemoteIpc::Of(file.object());
    } else {
      contents_ = MapIpc(file, hides_extensions_);
      if (!IsIpcFile(*contents_)) stream_layout_.emplace(contents_);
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

 private:
  Pieces Decode(int64_t block, int64_t) override {
    std::unique_ptr<Decoder> decoder;
    if (std::lock_guard lock(mutex_); !idle_.empty()) {
      decoder = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!decoder) decoder = NewDecoder();
    // A decoder that throws is dropped, since its dictionaries are in doubt.
    Pieces pieces = OnePiece(decoder->Decode(block));
    std::lock_guard lock(mutex_);
    idle_.push_back(std::move(decoder));
    return pieces;
  }

  std::unique_ptr<Decoder> NewDecoder() const {
    if (remote_) {
      const auto fetch = [this](int64_t offset) {
        return offset == 0
                   ? remote_->Schema(hides_extensions_)
                   : remote_->Fetch(offset, *schema_, options_.included_fields);
      };
      return std::make_unique<StreamDecoder>(fetch, remote_->layout(),
                                             options_);
    }
    if (!stream_layout_)
      return std::make_unique<FileDecoder>(contents_, options_);
    const auto read = [this](int64_t offset) {
      return ReadMessageAt(contents_, offset);
    };
    return std::make_unique<StreamDecoder>(read, *stream_layout_, options_);
  }

  const bool hides_extensions_;
  std::shared_ptr<const RemoteIpc> remote_;  // Or else the next two.
  Contents contents_;
  std::optional<IpcLayout> stream_layout_;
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
