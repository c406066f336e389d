// Takes over tables that Python owns.

#include <memory>
#include <mutex>
#include <vector>

#include "kernels/arrow/python/reply.h"
#include "kernels/arrow/table/memory_table.h"

namespace tfdata_ext {
namespace {

// The type of Py_AddPendingCall.
using Scheduler = int (*)(int (*)(void*), void*);

// Releasing memory that Python owns takes the GIL. One of TensorFlow's threads
// must not wait for it, since its holder may be joining that thread, so tables
// are released on Python's main thread.
class Releaser {
 public:
  static Releaser& Get() {
    static auto* const releaser = new Releaser;
    return *releaser;
  }

  void set_scheduler(Scheduler scheduler) {
    std::lock_guard lock(mutex_);
    scheduler_ = scheduler;
  }

  // Once Python is exiting there is no scheduler, and the table stays.
  static void ReleaseLater(const MemoryTable* table) {
    Releaser& self = Get();
    std::lock_guard lock(self.mutex_);
    self.waiting_.emplace_back(table);
    if (self.scheduler_ && !self.is_scheduled_) {
      self.is_scheduled_ = self.scheduler_(&ReleaseNow, nullptr) == 0;
    }
  }

 private:
  static int ReleaseNow(void*) {
    std::vector<std::unique_ptr<const MemoryTable>> tables;
    std::lock_guard lock(Get().mutex_);
    tables.swap(Get().waiting_);
    Get().is_scheduled_ = false;
    return 0;  // The lock goes before the tables do.
  }

  std::mutex mutex_;
  Scheduler scheduler_ = nullptr;
  bool is_scheduled_ = false;
  std::vector<std::unique_ptr<const MemoryTable>> waiting_;
};

}  // namespace

PYTHON_FUNCTION void tfdata_ext_set_scheduler(Scheduler scheduler) {
  Releaser::Get().set_scheduler(scheduler);
}

PYTHON_FUNCTION const Reply* tfdata_ext_deposit_table(
    ArrowArrayStream* stream) {
  return Replying([&] {
    return Numbers{DepositTable(
        {MemoryTable::Import(stream).release(), &Releaser::ReleaseLater})};
  });
}

}  // namespace tfdata_ext
