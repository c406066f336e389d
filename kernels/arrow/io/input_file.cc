#include "kernels/arrow/io/input_file.h"

#include <algorithm>

#include "arrow/buffer.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/local_file.h"
#include "kernels/arrow/io/mapped_file.h"
#include "kernels/arrow/io/object_stream.h"
#include "kernels/arrow/io/read_ahead.h"
#include "kernels/core/base/digest.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kDigestedBytes = 4096;

}  // namespace

InputFile::InputFile(const std::string& path) : path_(path) {
  if (IsRemote(path)) {
    object_ = StoredObject::LastSeen(path);
    version_ = object_->version();
    stream_ = std::make_shared<ObjectStream>(object_);
    ahead_ = std::make_shared<ReadAhead>(object_);
    return;
  }
  stream_ = local_ = std::make_shared<LocalFile>(path);
  version_ = local_->version();
}

size_t InputFile::ReadAt(int64_t offset, char* out, size_t capacity) const {
  if (local_) return local_->ReadSome(offset, out, capacity);
  return std::string_view(*ahead_->From(offset)).copy(out, capacity);
}

std::shared_ptr<MappedFile> InputFile::Map() const {
  if (size() == 0) throw Error(Error::kDataLoss, "it is empty");
  return std::make_shared<MappedFile>(local_);
}

void InputFile::CheckUnchanged() const {
  // Each read of an object has been checked.
  if (local_) local_->CheckUnchanged();
}

int64_t InputFile::Digest() const {
  const auto compute = [this] {
    const int64_t length = std::min(size(), kDigestedBytes);
    uint64_t digest = size();
    for (const int64_t offset : {int64_t{0}, size() - length}) {
      const auto bytes = object_ ? object_->Peek({offset, length})
                                 : Unwrap(stream_->ReadAt(offset, length));
      digest = DigestBytes(digest, std::string_view(*bytes));
    }
    return static_cast<int64_t>(digest);
  };
  return object_ ? object_->Digest(compute) : compute();
}

void KnownFiles::Add(const std::string& path) {
  Compare(path, IsRemote(path) ? StoredObject::LastSeen(path)->version()
                               : LocalVersion(path));
}

void KnownFiles::CheckUnchanged(const std::string& path) {
  if (!IsRemote(path)) return Compare(path, LocalVersion(path));
  // A worker of the tf.data service may last have seen it for an earlier job.
  std::unique_lock lock(mutex_);
  const bool is_new = !versions_.contains(path);
  lock.unlock();
  Compare(path, (is_new ? StoredObject::Current : StoredObject::LastSeen)(path)
                    ->version());
}

void KnownFiles::Compare(const std::string& path, FileVersion now) {
  std::lock_guard lock(mutex_);
  if (versions_.try_emplace(path, now).first->second != now)
    throw ChangedFileError(path);
}

}  // namespace tfdata_ext
