#include "kernels/core/order/batch_maker.h"

#include <atomic>

#include "kernels/core/base/error.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t kItems = 6000, kBatch = 12;

// Gives each item's number. Every so often it fails, for a moment.
struct Source {
  struct Reader {
    void Expect(const std::vector<std::vector<Span>>&) {}
    void Clear() { added.clear(); }
    void Confirm(std::set<int64_t>*) {}
    int64_t Add(const std::vector<Span>& items, std::set<int64_t>*) {
      if (++source->calls % 37 == 0) throw Error(Error::kUnavailable, "later");
      for (const Span& span : items) added.push_back(span.begin);
      return items.size();
    }

    Source* source;
    Numbers added;
  };

  std::unique_ptr<Reader> MakeReader() {
    return std::make_unique<Reader>(Reader{this, {}});
  }
  int64_t Anticipate(const EpochOrder&, Span, int64_t horizon, int) {
    return horizon;
  }
  void ForgetPassingFaults() {}
  int waiting_threads() const { return 0; }
  int thread_limit() const { return 5; }
  int64_t items_to_expect() const { return 0; }

  std::atomic<int> calls = 0;
};

TEST(AnyNumberOfThreadsGivesTheOrderThroughPassingFaults) {
  using Maker = BatchMaker<Source, Numbers>;
  Segments segments;
  segments.Add(kItems, 0);
  const EpochOrder order(segments, {4, 0, 4, kItems}, 0, 9);
  std::vector<Span> items;
  order.AppendItems({0, kItems}, &items);
  Numbers expected;
  for (const Span& span : items) expected.push_back(span.begin);

  for (const int threads : {0, 1, 7}) {
    Maker maker([](Workers*) { return std::make_unique<Source>(); }, order,
                kBatch,
                [](Source::Reader& reader) {
                  return Maker::Element{reader.added, 100'000};
                });
    Numbers seen;
    std::set<int64_t> damaged;
    for (int64_t at = 0; at < kItems; at = seen.size()) {
      testing::ErrorOf([&] {
        auto element = maker.TakeAhead({at, kItems}, threads, damaged);
        if (!element) {
          maker.Resume(&damaged);
          while (maker.examined() < kBatch) {
            const int64_t next = at + maker.examined();
            maker.Add({next, next + kBatch / 3}, kItems, &damaged);
          }
          element = maker.Fill();
          maker.Clear();
        }
        seen.insert(seen.end(), element->batch.begin(), element->batch.end());
      });
    }
    EXPECT(seen == expected);
  }
}

}  // namespace
}  // namespace tfdata_ext
