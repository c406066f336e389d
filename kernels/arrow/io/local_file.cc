#include "kernels/arrow/io/local_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "arrow/buffer.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/request.h"
#include "kernels/core/base/stop_scope.h"

namespace tfdata_ext {
namespace {

using Clock = std::chrono::steady_clock;

// What NFS and FUSE give while their server does not answer.
bool IsOutage(int number) {
  return number == EIO || number == ESTALE || number == ETIMEDOUT ||
         number == ENOTCONN || number == EHOSTDOWN || number == EAGAIN;
}

Error SystemError(const std::string& path, int number) {
  if (number == EMFILE || number == ENFILE || number == ENOMEM) {
    return Error(Error::kResourceExhausted,
                 std::generic_category().message(number))
        .At(path)
        .Advise(number == ENOMEM ? "Free some memory"
                                 : "Close some files or raise `ulimit -n`",
                ", and try again.");
  }
  if (IsOutage(number)) {
    return Error(Error::kUnavailable, std::generic_category().message(number))
        .At(path)
        .Advise("Check the disk or mount, and try again.");
  }
  const bool is_gone = number == ENOENT || number == ENOTDIR;
  return Error(is_gone ? Error::kNotFound : Error::kFailedPrecondition,
               std::generic_category().message(number))
      .At(path)
      .Advise(is_gone ? "Put the file back, or make the dataset again."
                      : "Check that the file can be read.");
}

FileVersion VersionOf(const struct stat& status) {
  return {status.st_size,
          static_cast<int64_t>(status.st_mtim.tv_sec * uint64_t{1'000'000'000} +
                               status.st_mtim.tv_nsec)};
}

// The result of a system call, once it is not negative.
template <typename Call>
int64_t Retried(const std::string& path, Call call) {
  for (std::optional<Clock::time_point> start;;) {
    const int64_t result = TEMP_FAILURE_RETRY(call());
    if (result >= 0) return result;
    const int number = errno;
    if (!start) start = Clock::now();
    if (!IsOutage(number) || Clock::now() - *start >= LocalPatience())
      throw SystemError(path, number);
    StopScope::ThrowIfStopped();
    std::this_thread::sleep_for(StopScope::kPollInterval);
  }
}

int Open(const std::string& path) {
  // O_NONBLOCK keeps a pipe from blocking, and means nothing for a real file.
  return Retried(path, [&] {
    return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  });
}

}  // namespace

FileVersion LocalVersion(const std::string& path) {
  struct stat status;
  Retried(path, [&] { return stat(path.c_str(), &status); });
  return VersionOf(status);
}

LocalFile::LocalFile(const std::string& path)
    : path_(path), descriptor_(Open(path)) {
  struct stat status;
  try {
    Retried(path, [&] { return fstat(descriptor_, &status); });
  } catch (...) {
    close(descriptor_);
    throw;
  }
  version_ = VersionOf(status);
}

LocalFile::~LocalFile() { close(descriptor_); }

// A descriptor that is stale stays so.
template <typename Call>
int64_t LocalFile::Reopening(Call call) const {
  bool has_failed = false;
  return Retried(path_, [&] {
    if (std::exchange(has_failed, true)) {
      const LocalFile again(path_);
      if (again.version_ != version_) throw ChangedFileError(path_);
      dup3(again.descriptor_, descriptor_, O_CLOEXEC);
    }
    return call();
  });
}

void LocalFile::CheckUnchanged() const {
  struct stat status;
  Reopening([&] { return fstat(descriptor_, &status); });
  if (VersionOf(status) != version_) throw ChangedFileError(path_);
}

size_t LocalFile::ReadSome(int64_t offset, void* out, size_t capacity) const {
  return Reopening([&] { return pread(descriptor_, out, capacity, offset); });
}

arrow::Status LocalFile::Seek(int64_t position) {
  if (position < 0) return arrow::Status::Invalid("an offset is negative");
  position_ = position;
  return arrow::Status::OK();
}

arrow::Result<int64_t> LocalFile::Read(int64_t count, void* out) {
  if (count < 0) return arrow::Status::Invalid("a length is negative");
  count = std::min(count, version_.size - position_);
  int64_t done = 0;
  try {
    while (done < count) {
      const size_t size = ReadSome(
          position_ + done, static_cast<char*>(out) + done, count - done);
      if (size == 0) throw ChangedFileError(path_);
      done += size;
    }
  } catch (const Error& error) {
    return StatusCarrying(error);
  }
  position_ += done;
  return done;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> LocalFile::Read(int64_t count) {
  count = std::min(count, std::max<int64_t>(version_.size - position_, 0));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> bytes,
                        arrow::AllocateBuffer(count));
  ARROW_RETURN_NOT_OK(Read(count, bytes->mutable_data()));
  bytes->ZeroPadding();
  return bytes;
}

}  // namespace tfdata_ext
