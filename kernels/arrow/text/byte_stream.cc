#include "kernels/arrow/text/byte_stream.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "arrow/util/compression.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/input_file.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr char kUtf8[] = "UTF-8";

class File : public ByteSource {
 public:
  explicit File(const std::string& path) : file_(path) {}

  size_t Read(char* out, size_t capacity) override {
    const size_t size = file_.ReadAt(offset_, out, capacity);
    // After the read, so that no byte of a rewritten file is ever returned.
    file_.CheckUnchanged();
    offset_ += size;
    return size;
  }

  bool Skip(int64_t count) override {
    offset_ += count;
    return offset_ <= file_.size();
  }

  void Rewind() { offset_ = 0; }

 private:
  const InputFile file_;
  int64_t offset_ = 0;
};

// Makes its bytes a block at a time, whatever the size of the reads.
class BlockSource : public ByteSource {
 public:
  size_t Read(char* out, size_t capacity) final {
    if (unread_.empty()) unread_ = NextBlock();
    const size_t size = std::min(capacity, unread_.size());
    std::copy_n(unread_.data(), size, out);
    unread_ = unread_.subspan(size);
    return size;
  }

 protected:
  // Empty at the end.
  virtual std::span<char> NextBlock() = 0;

  std::vector<char> input_ = std::vector<char>(kBlockBytes);
  std::vector<char> output_ = std::vector<char>(kBlockBytes);
  std::span<char> pending_;  // The unused part of `input_`.

 private:
  std::span<char> unread_;
};

arrow::Compression::type CodecNamed(const std::string& name) {
  // Arrow's gzip codec tells the two apart by their headers.
  if (name == "gzip" || name == "zlib") return arrow::Compression::GZIP;
  if (name == "zstd") return arrow::Compression::ZSTD;
  Require(name == "bz2", "Unknown compression \"", name, "\".");
  return arrow::Compression::BZ2;
}

std::unique_ptr<arrow::util::Codec> OpenCodec(const std::string& name) {
  const arrow::Compression::type type = CodecNamed(name);
  if (type != arrow::Compression::ZSTD) {
    return Unwrap(arrow::util::Codec::Create(type));
  }
  // By default zstd refuses what --long=28 and above have written.
  constexpr int kWindowLogMax = 100;  // ZSTD_d_windowLogMax in zstd.h.
  arrow::util::ZstdCodecOptions options;
  options.decompression_context_params = {{kWindowLogMax, 31}};
  return Unwrap(arrow::util::Codec::Create(type, options));
}

// A codec reports a lack of memory as it does damage, but malloc sets errno.
template <typename Call>
auto CallCodec(Call call) {
  errno = 0;
  auto result = call();
  if (!result.ok() && errno == ENOMEM) throw std::bad_alloc();
  return result;
}

// Reads every member of a compressed file.
//
// A codec that fails does not say how much it wrote first. So at damage this
// starts again, and approaches the place a byte at a time to save that text.
class Decompressed : public BlockSource {
 public:
  explicit Decompressed(const TextFile& file)
      : name_(file),
        file_(file.path),
        codec_(OpenCodec(file.compression)),
        decompressor_(NewDecompressor()) {}

 private:
  std::shared_ptr<arrow::util::Decompressor> NewDecompressor() {
    return Unwrap(CallCodec([&] { return codec_->MakeDecompressor(); }));
  }

  std::span<char> NextBlock() override {
    while (true) {
      if (pending_.empty()) {
        pending_ = {input_.data(), file_.Read(input_.data(), input_.size())};
      }
      if (member_is_over_) {
        if (pending_.empty()) return {};
        // Tapes and some archivers fill a file up with zeros.
        if (name_.compression == "gzip" && pending_[0] == 0) {
          Consume(1);
          continue;
        }
        Check(CallCodec([&] { return decompressor_->Reset(); }));
      }
      const size_t size = Step();
      // A second approach makes bytes that were returned already.
      const size_t repeated = std::min<int64_t>(size, returned_ - produced_);
      produced_ += size;
      returned_ += size - repeated;
      if (size > repeated) return {&output_[repeated], size - repeated};
    }
  }

  // Calls the codec once, and returns the size of its output.
  size_t Step() {
    const int64_t allowed = consumed_ < damage_ ? damage_ - consumed_
                            : output_was_full_  ? 0
                                                : 1;
    const int64_t offered = std::min<int64_t>(pending_.size(), allowed);
    const auto result = CallCodec([&] {
      return decompressor_->Decompress(
          offered, reinterpret_cast<const uint8_t*>(pending_.data()),
          output_.size(), reinterpret_cast<uint8_t*>(output_.data()));
    });
    if (!result.ok()) {
      if (damage_ != kInt64Max) throw Damage(result.status().message());
      StartAgain();
      return 0;
    }
    member_is_over_ = decompressor_->IsFinished();
    output_was_full_ = result->bytes_written == output_.size();
    if (!member_is_over_ && result->bytes_read + result->bytes_written == 0 &&
        allowed > 0) {
      throw Damage("it is truncated");
    }
    Consume(result->bytes_read);
    return result->bytes_written;
  }

  void Consume(size_t size) {
    pending_ = pending_.subspan(size);
    consumed_ += size;
  }

  void StartAgain() {
    damage_ = std::exchange(consumed_, 0);
    produced_ = 0;
    pending_ = {};
    member_is_over_ = output_was_full_ = false;
    file_.Rewind();
    decompressor_ = NewDecompressor();
  }

  Error Damage(const std::string& reason) const {
    return Error(Error::kDataLoss, "cannot be read as ", name_.compression,
                 " (", reason, ")")
        .About(name_.path)
        .Advise("Fetch the file again",
                returned_ > 0 ? "."
                              : ", or pass the right compression_type= (\"\" "
                                "for plain text).");
  }

  const TextFile name_;
  File file_;
  const std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  bool member_is_over_ = false;
  bool output_was_full_ = false;
  int64_t consumed_ = 0;
  int64_t produced_ = 0;
  int64_t returned_ = 0;
  int64_t damage_ = kInt64Max;  // Where the input of the failed call began.
};

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

Converter OpenConverter(const std::string& encoding) {
  const iconv_t handle = iconv_open(kUtf8, encoding.c_str());
  const bool is_open = handle != reinterpret_cast<iconv_t>(-1);
  if (!is_open && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
    throw Error(Error::kResourceExhausted, "There is no file descriptor or ",
                "memory left to convert from ", encoding)
        .Advise("Free some, and read on.");
  }
  Require(is_open, "This system's iconv has no encoding \"", encoding,
          "\". Install its gconv modules, or convert the files to UTF-8.");
  return {handle, &iconv_close};
}

class Converted : public BlockSource {
 public:
  // A converter keeps the byte order that it met, so each file has its own.
  Converted(std::unique_ptr<ByteSource> source, const std::string& encoding)
      : source_(std::move(source)),
        converter_(OpenConverter(encoding)),
        unit_(encoding.starts_with("UTF-16")   ? 2
              : encoding.starts_with("UTF-32") ? 4
                                               : 1) {}

 private:
  std::span<char> NextBlock() override {
    while (true) {
      if (const size_t size = Convert()) return {output_.data(), size};
      if (at_end_) return {};
      // What is left is the start of a character.
      const size_t left = pending_.size();
      if (left > 0) std::memmove(input_.data(), pending_.data(), left);
      const size_t size = source_->Read(&input_[left], input_.size() - left);
      pending_ = {input_.data(), left + size};
      at_end_ = size == 0;
    }
  }

  size_t Convert() {
    char* out = output_.data();
    size_t room = output_.size();
    while (!pending_.empty()) {
      char* in = pending_.data();
      size_t left = pending_.size();
      iconv(converter_.get(), &in, &left, &out, &room);
      pending_ = {in, left};
      if (left == 0 || room == 0 || errno == E2BIG) break;
      if (errno == EINVAL && !at_end_) break;
      // Only one unit is passed over, since the next may end the line.
      pending_ = pending_.subspan(std::min(unit_, left));
      *out++ = '\xff';
      --room;
    }
    return output_.size() - room;
  }

  const std::unique_ptr<ByteSource> source_;
  const Converter converter_;
  const size_t unit_;
  bool at_end_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> OpenText(const TextFile& file) {
  std::unique_ptr<ByteSource> source;
  if (file.compression.empty()) {
    source = std::make_unique<File>(file.path);
  } else {
    source = std::make_unique<Decompressed>(file);
  }
  if (file.encoding == kUtf8) return source;
  return std::make_unique<Converted>(std::move(source), file.encoding);
}

void CheckTextFormat(const TextFile& file) {
  if (!file.compression.empty()) CodecNamed(file.compression);
  if (file.encoding != kUtf8) OpenConverter(file.encoding);
}

}  // namespace tfdata_ext
