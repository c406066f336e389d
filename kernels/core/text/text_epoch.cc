#include "kernels/core/text/text_epoch.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kBytesReadPerByteSaved = 8;
// A checkpoint holds an iterator in a protocol buffer, of less than 2 GiB.
constexpr int64_t kMaxSnapshotBytes = int64_t{1} << 30;

// A fault in the text is met again. A missing file may be back by then.
bool Repeats(const Error& error) {
  return error.code() == Error::kInvalidArgument ||
         error.code() == Error::kDataLoss;
}

}  // namespace

bool TextEpoch::Next(const std::function<void(const TextBatch&)>& use) {
  const TextBatch* batch = nullptr;
  const auto step = [&] {
    if (batch) batcher_.Pop();
    ++steps_;
  };
  try {
    batch = batcher_.Peek();
    if (!batch) return false;
    use(*batch);
  } catch (const Error& error) {
    if (error.is_passing()) throw;
    step();
    if (!Repeats(error)) steps_can_repeat_ = false;
    throw;
  }
  step();
  return true;
}

bool TextEpoch::IsSnapshotDue() const {
  const int64_t held = batcher_.bytes_held();
  const int64_t read = batcher_.bytes_read() - bytes_at_snapshot_;
  return !steps_can_repeat_ ||
         (held <= kMaxSnapshotBytes && read > held * kBytesReadPerByteSaved);
}

TextSnapshot TextEpoch::TakeSnapshot() {
  TextSnapshot snapshot = batcher_.Save();
  steps_ = 0;
  bytes_at_snapshot_ = batcher_.bytes_read();
  steps_can_repeat_ = true;
  return snapshot;
}

void TextEpoch::Restore(const TextSnapshot& snapshot, int64_t steps) {
  if (!snapshot.numbers.empty()) batcher_.Restore(snapshot);
  while (steps_ < steps) {
    const int64_t before = steps_;
    try {
      Next([](const TextBatch&) {});
    } catch (const Error& error) {
      if (!Repeats(error)) throw;
    }
    ExpectOfSnapshot(steps_ > before);
  }
}

}  // namespace tfdata_ext
