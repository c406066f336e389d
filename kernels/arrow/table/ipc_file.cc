#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <set>

#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/table/decode_pool.h"
#include "kernels/arrow/table/ipc_layout.h"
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
  StreamDecoder(const Contents& contents, const IpcLayout& layout,
                const ipc::IpcReadOptions& options)
      : layout_(layout) {
    auto feed = std::make_unique<Feed>();
    feed->contents = contents;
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
      return ReadMessageAt(contents, offset);
    }

    Contents contents;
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
      : TableFile(file), contents_(MapIpc(file, !options.keeps_stored_types)) {
    if (!IsIpcFile(*contents_)) stream_layout_.emplace(contents_);
    options_.use_threads = false;
    options_.memory_pool = DecodePool();
    const auto schema = NewDecoder()->schema();
    std::set<int> fields;
    for (const ColumnPath& column : options.columns)
      fields.insert(schema->GetFieldIndex(column[0]));
    fields.erase(-1);
    options_.included_fields.assign(fields.begin(), fields.end());
  }

 private:
  Pieces Decode(int64_t block) override {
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
    if (!stream_layout_)
      return std::make_unique<FileDecoder>(contents_, options_);
    return std::make_unique<StreamDecoder>(contents_, *stream_layout_,
                                           options_);
  }

  const Contents contents_;
  std::optional<IpcLayout> stream_layout_;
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
