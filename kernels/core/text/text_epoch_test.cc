#include "kernels/core/text/text_epoch.h"

#include <map>

#include "kernels/core/base/testing.h"
#include "kernels/core/text/text_testing.h"

namespace tfdata_ext::testing {
namespace {

struct Interruption {};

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
    return std::make_unique<StringSource>(files[file.path], 7);
  }
  TextShare NextShare() override { return {42, 0, plan.parts(), true}; }
  void Poll() override {
    if (std::exchange(interrupt, false)) throw Interruption();
  }

  TextPlan plan;
  std::map<std::string, std::string> files;
  bool interrupt = false;
};

// The next batch as text, or its error, or "" at the end.
std::string Step(const TextPlan& plan, TextEpoch& epoch) {
  std::string text;
  const std::string error = ErrorOf([&] {
    const TextBatch* batch = epoch.Next();
    for (size_t side = 0; batch && side < plan.sides.size(); ++side) {
      ForEachLine(plan, batch->records, side, [&](const Tokens& tokens) {
        Strings line(tokens.size() + 2);
        line.resize(WriteLine(plan, tokens, line.data()) - line.data());
        for (const std::string& token : line) text += token + " ";
        text += "|";
      });
    }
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
    epoch.Next();
    EXPECT(false);
  } catch (Interruption) {
    EXPECT(Rest(corpus.plan, epoch) == expected);
  }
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
