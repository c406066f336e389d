// Takes over tables that Python owns.

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/arrow/python/reply.h"
#include "kernels/arrow/table/memory_table.h"

namespace tfdata_ext {
namespace {

// Releasing memory that Python owns takes the GIL. One of TensorFlow's threads
// must not wait for it, since its holder may be joining that thread. Python's
// main thread may be blocked for hours, so a thread of its own does it.
class Releaser {
 public:
  static Releaser& Get() {
    static auto* const releaser = new Releaser;
    return *releaser;
  }

  // Once Python is exiting, the table stays.
  static void ReleaseLater(const MemoryTable* table) {
    std::lock_guard lock(Get().mutex_);
    Get().waiting_.emplace_back(table);
    Get().changed_.notify_all();
  }

  void Run() {
    while (true) {
      std::vector<std::unique_ptr<const MemoryTable>> tables;
      std::unique_lock lock(mutex_);  // It goes before the tables do.
      changed_.wait(lock, [&] { return is_stopped_ || !waiting_.empty(); });
      if (is_stopped_) return;
      tables.swap(waiting_);
    }
  }

  void Stop() {
    std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopped_ = false;
  std::vector<std::unique_ptr<const MemoryTable>> waiting_;
};

}  // namespace

PYTHON_FUNCTION void tfdata_ext_release_tables() { Releaser::Get().Run(); }
PYTHON_FUNCTION void tfdata_ext_stop_releasing() { Releaser::Get().Stop(); }

PYTHON_FUNCTION const Reply* tfdata_ext_deposit_table(
    ArrowArrayStream* stream) {
  return Replying([&] {
    return Numbers{DepositTable(
        {MemoryTable::Import(stream).release(), &Releaser::ReleaseLater})};
  });
}

}  // namespace tfdata_ext
