#include "kernels/arrow/io/object_stream.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "arrow/util/config.h"
#include "arrow/util/future.h"
#include "kernels/arrow/base/result.h"

namespace tfdata_ext {
namespace {

using arrow::Result;
using arrow::Status;
using arrow::io::ReadRange;
using Bytes = StoredObject::Bytes;

// Only the footer's length and the magic come after a Parquet file's footer.
constexpr int64_t kTrailerBytes = 8;

class ObjectStream : public arrow::io::RandomAccessFile {
 public:
  explicit ObjectStream(std::shared_ptr<StoredObject> object)
      : object_(std::move(object)) {}

  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }
  Result<int64_t> GetSize() override { return object_->size(); }
  Result<int64_t> Tell() const override { return position_; }
  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }

  // Arrow may take this for a hint and ignore its status, so the reads that
  // follow repeat it, instead of waiting for the store all over again.
  Status WillNeed(const std::vector<ReadRange>& asked) override {
    held_.clear();
    try {
      std::vector<ReadRange> ranges;
      for (const ReadRange& range : asked) ranges.push_back(Clipped(range));
      const std::vector<Bytes> fetched = object_->Fetch(ranges);
      for (size_t i = 0; i < ranges.size(); ++i)
        held_[ranges[i].offset] = fetched[i];
      return fault_ = Status::OK();
    } catch (...) {
      return fault_ = StatusCarrying(CurrentError());
    }
  }

  Result<Bytes> ReadAt(int64_t position, int64_t count) override {
    ARROW_RETURN_NOT_OK(fault_);
    try {
      return Find(Clipped({position, count}));
    } catch (...) {
      return StatusCarrying(CurrentError());
    }
  }

  Result<int64_t> ReadAt(int64_t position, int64_t count, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const Bytes bytes, ReadAt(position, count));
    std::memcpy(out, bytes->data(), bytes->size());
    return bytes->size();
  }

  // On the caller's thread, whose StopScope then applies.
  arrow::Future<Bytes> ReadAsync(const arrow::io::IOContext&, int64_t position,
                                 int64_t count) override {
    return arrow::Future<Bytes>::MakeFinished(ReadAt(position, count));
  }

#if ARROW_VERSION_MAJOR >= 25
  Result<Bytes> ReadAt(int64_t position, int64_t count,
                       bool may_be_short) override {
    ARROW_RETURN_NOT_OK(CheckEnd(position, count, may_be_short));
    return ReadAt(position, count);
  }

  Result<int64_t> ReadAt(int64_t position, int64_t count, bool may_be_short,
                         void* out) override {
    ARROW_RETURN_NOT_OK(CheckEnd(position, count, may_be_short));
    return ReadAt(position, count, out);
  }

  arrow::Future<Bytes> ReadAsync(const arrow::io::IOContext&, int64_t position,
                                 int64_t count, bool may_be_short) override {
    return arrow::Future<Bytes>::MakeFinished(
        ReadAt(position, count, may_be_short));
  }

  Status CheckEnd(int64_t position, int64_t count, bool may_be_short) const {
    return may_be_short ||
                   (position >= 0 && count <= object_->size() - position)
               ? Status::OK()
               : Status::IOError("a range reaches past the end of the file");
  }
#endif

  Result<Bytes> Read(int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(Bytes bytes, ReadAt(position_, count));
    position_ += bytes->size();
    return bytes;
  }

  Result<int64_t> Read(int64_t count, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t size, ReadAt(position_, count, out));
    position_ += size;
    return size;
  }

 private:
  ReadRange Clipped(ReadRange range) const {
    if (range.offset < 0 || range.length < 0)
      throw Error(Error::kDataLoss, "it gives a negative offset or length");
    const int64_t offset = std::min(range.offset, object_->size());
    return {offset, std::min(range.length, object_->size() - offset)};
  }

  Bytes Find(ReadRange range) {
    const int64_t end = range.offset + range.length;
    if (const auto after = held_.upper_bound(range.offset);
        after != held_.begin()) {
      const auto& [offset, bytes] = *std::prev(after);
      if (end <= offset + bytes->size())
        return arrow::SliceBuffer(bytes, range.offset - offset, range.length);
    }
    const bool is_footer = end >= object_->size() - kTrailerBytes;
    return is_footer ? object_->Peek(range) : object_->Fetch({range})[0];
  }

  const std::shared_ptr<StoredObject> object_;
  int64_t position_ = 0;
  std::map<int64_t, Bytes> held_;  // By offset.
  Status fault_;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> OpenObjectStream(
    std::shared_ptr<StoredObject> object) {
  return std::make_shared<ObjectStream>(std::move(object));
}

}  // namespace tfdata_ext
