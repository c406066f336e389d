#include "kernels/arrow/io/mapped_file.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

#include "kernels/arrow/io/local_file.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

// Descriptors are given out from 0, so a low one shows that few are in use.
bool IsSpare(int descriptor) {
  constexpr rlim_t kMost = 256;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  return descriptor < std::min(limit.rlim_cur / 4, kMost);
}

// A signal handler may take it, since no holder reads a mapping.
class SpinLock {
 public:
  void lock() {
    while (is_held_.test_and_set(std::memory_order_acquire)) sched_yield();
  }
  void unlock() { is_held_.clear(std::memory_order_release); }

 private:
  std::atomic_flag is_held_;
};

struct Watched {
  size_t size;
  std::atomic<bool>* is_zeroed;
};

SpinLock spin_lock;
auto& mappings = *new std::map<uintptr_t, Watched>;  // By address.
struct sigaction earlier_action;
std::atomic<bool> has_passed_on = false;

bool ZeroMappingAt(uintptr_t address) {
  std::lock_guard lock(spin_lock);
  const auto after = mappings.upper_bound(address);
  if (after == mappings.begin()) return false;
  const auto& [start, watched] = *std::prev(after);
  if (address - start >= watched.size) return false;
  *watched.is_zeroed = true;  // Before any thread can read a zero.
  return mmap(reinterpret_cast<void*>(start), watched.size, PROT_READ,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
              0) != MAP_FAILED;
}

// On its return, the read that faulted is made again.
void OnBusError(int, siginfo_t* info, void*) {
  const int number = errno;
  const bool is_fault = info->si_code > 0;
  // A handler that came after this one, such as faulthandler's, has put this
  // one back and raised the signal. The read will fault again, with its
  // address.
  if (info->si_code == SI_TKILL && info->si_pid == getpid()) return;
  if (!is_fault || !ZeroMappingAt(reinterpret_cast<uintptr_t>(info->si_addr))) {
    // The earlier handler may have this one as its own earlier one.
    if (has_passed_on.exchange(true)) {
      signal(SIGBUS, SIG_DFL);
    } else {
      sigaction(SIGBUS, &earlier_action, nullptr);
    }
    if (!is_fault) raise(SIGBUS);
  }
  errno = number;
}

}  // namespace

MappedFile::MappedFile(const std::shared_ptr<LocalFile>& file)
    : Buffer(nullptr, file->version().size),
      path_(file->path()),
      version_(file->version()),
      file_(IsSpare(file->descriptor()) ? file : nullptr) {
  void* const address =
      mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file->descriptor(), 0);
  if (address == MAP_FAILED) {
    throw Error(Error::kResourceExhausted, "cannot be mapped into memory")
        .About(path_)
        .Advise(
            "Raise the limit on address space or on vm.max_map_count, or store "
            "the data as Parquet.");
  }
  data_ = static_cast<const uint8_t*>(address);
  std::lock_guard lock(spin_lock);
  mappings[reinterpret_cast<uintptr_t>(address)] = {size_t(size_), &is_zeroed_};
}

MappedFile::~MappedFile() {
  std::unique_lock lock(spin_lock);
  mappings.erase(address());
  lock.unlock();
  munmap(const_cast<uint8_t*>(data_), size_);
}

// Each time, since a program may set a handler of its own at any point, as
// faulthandler.enable() and absl's app.run do.
void MappedFile::Guard() const {
  struct sigaction now, own = {};
  sigaction(SIGBUS, nullptr, &now);
  if (now.sa_sigaction == OnBusError) return;
  own.sa_sigaction = OnBusError;
  own.sa_flags = SA_SIGINFO | SA_ONSTACK;
  std::lock_guard lock(spin_lock);
  sigaction(SIGBUS, &own, &now);
  if (now.sa_sigaction != OnBusError) earlier_action = now;
  has_passed_on = false;
}

// A writer changes the file's time or size before it changes a byte.
void MappedFile::CheckUnchanged() const {
  if (file_) {
    file_->CheckUnchanged();
  } else if (LocalVersion(path_) != version_) {
    throw ChangedFileError(path_);
  }
  if (!is_zeroed_) return;
  throw Error(Error::kUnavailable, "a part of it could not be read")
      .At(path_)
      .Advise("Check the disk or mount, and try again.");
}

}  // namespace tfdata_ext
