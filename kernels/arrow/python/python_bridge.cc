// What Python calls through ctypes while it makes a dataset.

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kernels/arrow/base/printable.h"
#include "kernels/arrow/table/block_reader.h"
#include "kernels/arrow/table/ipc_layout.h"
#include "kernels/arrow/table/memory_table.h"
#include "kernels/arrow/table/table_file.h"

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

using Numbers = std::vector<int64_t>;

// Gives the numbers that `action` returns, or returns the message that it
// throws. Both last until the thread's next call.
template <typename Action>
const char* Reply(const int64_t** numbers, int64_t* count, Action action) {
  thread_local std::string message;
  thread_local Numbers result;
  try {
    result = action();
    *numbers = result.data();
    *count = result.size();
    return nullptr;
  } catch (const std::exception& exception) {
    message = Printable(exception.what());
    return message.c_str();
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void tfdata_ext_set_scheduler(Scheduler scheduler) {
  Releaser::Get().set_scheduler(scheduler);
}

const char* tfdata_ext_deposit_table(ArrowArrayStream* stream,
                                     const int64_t** numbers, int64_t* count) {
  return Reply(numbers, count, [&] {
    return Numbers{DepositTable(
        {MemoryTable::Import(stream).release(), &Releaser::ReleaseLater})};
  });
}

const char* tfdata_ext_file_digest(const char* path, const int64_t** numbers,
                                   int64_t* count) {
  return Reply(numbers, count, [&] { return Numbers{FileDigest(path)}; });
}

const char* tfdata_ext_scan_ipc(const char* path, const int64_t** numbers,
                                int64_t* count) {
  return Reply(numbers, count, [&] {
    const IpcLayout layout(MapIpc(path));
    Numbers result = {layout.is_addressable, layout.has_end_marker};
    for (const IpcLayout::Batch& batch : layout.batches)
      result.push_back(batch.rows);
    return result;
  });
}

// `columns` ends with a null pointer.
const char* tfdata_ext_parquet_bytes(const char* path, const char** columns,
                                     const int64_t** numbers, int64_t* count) {
  return Reply(numbers, count, [&] {
    std::vector<ColumnPath> paths;
    while (*columns) paths.push_back({*columns++});
    return ParquetRowGroupBytes(path, paths);
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace tfdata_ext
