#include "kernels/core/text/text_epoch.h"

#include <functional>
#include <map>
#include <new>
#include <thread>
#include <tuple>

#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/text/text_testing.h"

namespace tfdata_ext::testing {
namespace {

struct Interruption {};

class FlakySource : public StringSource {
 public:
  FlakySource(std::string bytes, const std::function<void()>& before_reading)
      : StringSource(std::move(bytes), 7), before_reading_(before_reading) {}

  size_t Read(char* out, size_t capacity) override {
    before_reading_();
    return StringSource::Read(out, capacity);
  }
  bool Skip(int64_t count) override {
    for (char byte; count > 0; --count) {
      if (StringSource::Read(&byte, 1) == 0) return false;
    }
    return true;
  }

 private:
  const std::function<void()>& before_reading_;
};

// Files in memory, and a plan that reads them.
struct Corpus : TextHost {
  void Add(size_t side, const std::string& text) {
    const std::string path = "file" + std::to_string(files.size());
    files[path] = text;
    plan.sides.resize(std::max(plan.sides.size(), side + 1));
    plan.sides[side].files.push_back({path, "", "UTF-8"});
  }
  std::unique_ptr<ByteSource> Open(const TextFile& file) override {
    if (!files.count(file.path)) throw Error(Error::kNotFound, "gone.");
    before_reading();
    return std::make_unique<FlakySource>(files.at(file.path), before_reading);
  }
  TextShare NextShare() override {
    if (!shares_singly) return {42, 0, plan.parts(), true};
    const int64_t part = shares++;
    return {42, part, part + 1, shares == plan.parts()};
  }
  void Poll() override {
    if (std::exchange(interrupt, false)) throw Interruption();
  }

  TextPlan plan;
  std::map<std::string, std::string> files;
  bool interrupt = false;
  bool shares_singly = false;
  int64_t shares = 0;
  std::function<void()> before_reading = [] {};
};

// The next batch as text, or its error, or "" at the end.
std::string Step(const TextPlan& plan, TextEpoch& epoch) {
  std::string text;
  const std::string error = ErrorOf([&] {
    epoch.Next([&](const TextBatch& batch) {
      for (size_t side = 0; side < plan.sides.size(); ++side) {
        ForEachLine(plan, batch.records, side, [&](const Tokens& tokens) {
          Strings line(tokens.size() + 2);
          line.resize(WriteLine(plan, tokens, line.data()) - line.data());
          for (const std::string& token : line) text += token + " ";
          text += "|";
        });
      }
    });
  });
  return text + error;
}

Strings Rest(const TextPlan& plan, TextEpoch& epoch) {
  Strings steps;
  while (!steps.emplace_back(Step(plan, epoch)).empty()) continue;
  steps.pop_back();
  return steps;
}

Strings All(Corpus& corpus) {
  TextEpoch epoch(corpus.plan, corpus);
  return Rest(corpus.plan, epoch);
}

// Parallel, shuffled and bucketed, with invalid and long lines.
Corpus Busy() {
  Corpus corpus;
  for (int file = 0; file < 6; ++file) {
    std::string text;
    for (int line = 0; line < 100; ++line) {
      for (int i = 0; i < (line + file) % 5; ++i) {
        text += std::to_string(file * 100 + line) + " ";
      }
      text += line == 50   ? "\xff\n"
              : line == 70 ? std::string(50, 'x') + "\n"
                           : "\r\n";
    }
    corpus.Add(file % 2, text);
  }
  corpus.plan.max_line_bytes = 30;
  corpus.plan.chunk_bytes = 100;
  corpus.plan.shuffle_buffer_size = 5;
  corpus.plan.bucket_boundaries = {3};
  corpus.plan.batch_sizes = {3, 2};
  return corpus;
}

TEST(AFaultyLineCostsNoOtherLine) {
  Corpus corpus;
  corpus.Add(0, "a\n\xff\nb\nc");
  corpus.plan.batch_sizes = {2};
  const Strings steps = All(corpus);
  EXPECT(steps.size() == 3 && Contains(steps[0], "file0: line 2 is not valid"));
  EXPECT(steps[1] == "a |b |" && steps[2] == "c |");
}

TEST(UnequalFilesDoNotShiftLaterOnes) {
  Corpus corpus;
  corpus.Add(0, "a\nb");
  corpus.Add(1, "A");
  corpus.Add(0, "c");
  corpus.Add(1, "C");
  const Strings steps = All(corpus);
  EXPECT(steps.size() == 3 && Contains(steps[1], "file1 ends after 1 lines"));
  EXPECT(steps[0] == "a |A |" && steps[2] == "c |C |");
}

TEST(RestoresAtEveryStep) {
  Corpus corpus = Busy();
  const Strings expected = All(corpus);
  TextEpoch epoch(corpus.plan, corpus);
  TextSnapshot snapshot;
  int snapshots = 0;
  for (size_t i = 0; i <= expected.size(); ++i) {
    if (epoch.IsSnapshotDue()) snapshot = epoch.TakeSnapshot(), ++snapshots;
    TextEpoch restored(corpus.plan, corpus);
    restored.Restore(snapshot, epoch.steps());
    EXPECT(Rest(corpus.plan, restored) ==
           Strings(expected.begin() + i, expected.end()));
    Step(corpus.plan, epoch);
  }
  EXPECT(snapshots > 1 && snapshots < expected.size() / 4);
}

TEST(AMissingFileIsNotMetAgain) {
  Corpus corpus = Busy();
  const auto files = std::exchange(corpus.files, {});
  TextEpoch epoch(corpus.plan, corpus);
  EXPECT(Contains(Step(corpus.plan, epoch), "gone"));
  corpus.files = files;
  Step(corpus.plan, epoch);
  EXPECT(epoch.IsSnapshotDue());
}

TEST(GoesOnAfterAnInterruption) {
  Corpus corpus = Busy();
  const Strings expected = All(corpus);
  TextEpoch epoch(corpus.plan, corpus);
  corpus.interrupt = true;
  try {
    Step(corpus.plan, epoch);
    EXPECT(false);
  } catch (Interruption) {
    EXPECT(Rest(corpus.plan, epoch) == expected);
  }
}

TEST(RefusesALineOfTooManyTokens) {
  Corpus corpus;
  corpus.Add(0, "a b\na b c\nd");
  corpus.plan.max_line_tokens = 2;
  const Strings steps = All(corpus);
  EXPECT(steps.size() == 3 && steps[0] == "a b |" && steps[2] == "d |");
  EXPECT(Contains(steps[1], "line 2 is over the limit of 2 tokens"));
  corpus.plan.max_length = 2;
  EXPECT(All(corpus) == Strings{"a b |", "d |"});
}

// Each step with the snapshot after it, and how many shares had been taken.
auto Trace(Corpus corpus, int threads, int64_t chunk_bytes) {
  corpus.plan.chunk_bytes = chunk_bytes;
  TextEpoch epoch(corpus.plan, corpus);
  std::vector<
      std::tuple<std::string, bool, std::vector<int64_t>, Records, int64_t>>
      trace;
  do {
    // The autotuner changes the number at any time.
    epoch.set_threads(trace.size() % 50 < 45 ? threads : 0);
    const std::string step = Step(corpus.plan, epoch);
    const bool is_due = epoch.IsSnapshotDue();
    const TextSnapshot snapshot = epoch.TakeSnapshot();
    trace.emplace_back(step, is_due, snapshot.numbers, snapshot.records,
                       corpus.shares);
  } while (!std::get<0>(trace.back()).empty());
  return trace;
}

TEST(ThreadsAndChunksChangeNoBatchFaultOrSnapshot) {
  for (int kind = 0; kind < 6; ++kind) {
    Corpus corpus = Busy();
    if (kind == 1) corpus.shares_singly = true;
    if (kind == 2) corpus.plan.shard_count = 7;
    if (kind == 3) corpus.files.erase("file3");
    if (kind == 4) corpus.plan.part_per_file = false;
    if (kind == 5) corpus.plan.shuffle_buffer_size = 0;
    const auto expected = Trace(corpus, 0, 1 << 20);
    EXPECT(expected.size() > 10);
    for (int threads : {0, 1, 7, 40}) {
      for (int64_t chunk_bytes : {1, 50, 400}) {
        EXPECT(Trace(corpus, threads, chunk_bytes) == expected);
      }
    }
  }
}

TEST(OtherThreadsReadAndMayBeLeftAtWork) {
  Corpus corpus = Busy();
  const auto caller = std::this_thread::get_id();
  bool another_read = false;
  corpus.before_reading = [&] {
    another_read |= std::this_thread::get_id() != caller;
  };
  for (int tries = 0; tries < 100 && !another_read; ++tries) {
    TextEpoch epoch(corpus.plan, corpus);
    epoch.set_threads(3);
    for (int i = 0; i < 40; ++i) {
      Step(corpus.plan, epoch);
      std::this_thread::yield();
    }
  }
  EXPECT(another_read);
}

TEST(APassingFaultCostsNothingAndIsNotRemembered) {
  Corpus healthy = Busy();
  const Strings expected = All(healthy);
  for (int threads : {0, 3}) {
    Corpus corpus = Busy();
    corpus.before_reading = [calls = uint64_t{0}]() mutable {
      const uint64_t draw = Below(DeriveKey(1, calls++), 100);
      if (draw == 0) throw Error(Error::kUnavailable, "passing");
      if (draw == 1) throw Error(Error::kPermissionDenied, "passing");
      if (draw == 2) throw Error(Error::kResourceExhausted, "passing");
      if (draw == 3) throw std::bad_alloc();
    };
    TextEpoch epoch(corpus.plan, corpus);
    epoch.set_threads(threads);
    TextSnapshot snapshot;
    Strings steps;
    int faults = 0;
    while (steps.empty() || !steps.back().empty()) {
      try {
        // Every third batch finds no room for its tensors at first.
        if (steps.size() % 3 == 0 && steps.size() < expected.size() &&
            !Contains(expected[steps.size()], "line")) {
          ErrorOf([&] { epoch.Next([](auto&) { throw OutOfMemoryError(); }); });
          if (steps.size() % 2) snapshot = epoch.TakeSnapshot();
        }
        steps.push_back(Step(corpus.plan, epoch));
        if (!Contains(steps.back(), "passing")) continue;
        steps.pop_back();
      } catch (const std::bad_alloc&) {
      }
      if (++faults % 2) snapshot = epoch.TakeSnapshot();
      TextEpoch restored(healthy.plan, healthy);
      restored.Restore(snapshot, epoch.steps());
      EXPECT(Rest(healthy.plan, restored) ==
             Strings(expected.begin() + steps.size(), expected.end()));
    }
    steps.pop_back();
    EXPECT(steps == expected && faults > 5);
  }
}

TEST(AFaultThatWasOverBeforeItsLineWasNeededIsNotThrown) {
  Corpus corpus;
  corpus.Add(0, "a\nb\nc\nd\ne\n");
  corpus.before_reading = [calls = 0]() mutable {
    if (++calls == 3) throw Error(Error::kUnavailable, "passing");
  };
  EXPECT(All(corpus) == Strings{"a |", "b |", "c |", "d |", "e |"});
}

TEST(ADamagedSnapshotIsRefusedOrEnds) {
  Corpus corpus = Busy();
  TextEpoch epoch(corpus.plan, corpus);
  for (int i = 0; i < 100; ++i) Step(corpus.plan, epoch);
  const TextSnapshot good = epoch.TakeSnapshot();
  int refused = 0;
  for (size_t i = 0; i < good.numbers.size() + good.records.size(); ++i) {
    for (int64_t value : {int64_t{-1}, int64_t{0}, int64_t{7}, kInt64Max}) {
      TextSnapshot bad = good;
      if (i < bad.numbers.size()) {
        bad.numbers[i] = value;
      } else {
        bad.records[i - bad.numbers.size()] = value;
      }
      TextEpoch restored(corpus.plan, corpus);
      if (Contains(ErrorOf([&] { restored.Restore(bad, 1); }), "damaged")) {
        ++refused;
      } else {
        EXPECT(Rest(corpus.plan, restored).size() < 400);
      }
    }
  }
  EXPECT(refused > 0);
  TextEpoch restored(corpus.plan, corpus);
  EXPECT(Contains(ErrorOf([&] { restored.Restore(good, 9999); }), "damaged"));
}

}  // namespace
}  // namespace tfdata_ext::testing
