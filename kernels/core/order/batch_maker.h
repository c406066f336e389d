#ifndef TFDATA_EXT_KERNELS_CORE_ORDER_BATCH_MAKER_H_
#define TFDATA_EXT_KERNELS_CORE_ORDER_BATCH_MAKER_H_

#include <algorithm>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "kernels/core/base/workers.h"
#include "kernels/core/order/look_ahead.h"
#include "kernels/core/order/order.h"

namespace tfdata_ext {

// The threads and readers that make one iterator's elements. `Source` is as
// ItemSource in the ops layer, whose tensors are a `Batch`.
template <typename Source, typename Batch>
class BatchMaker {
 public:
  using Reader =
      typename decltype(std::declval<Source>().MakeReader())::element_type;

  // A bad value takes the place of its batch.
  struct Element {
    Batch batch;
    int64_t bytes = 0;
    std::exception_ptr fault;
  };
  // From any thread. It throws a passing fault, since the caller must then stay
  // where it is.
  using Filler = std::function<Element(Reader&)>;

  // `order` must outlive this. An element has `step` items.
  BatchMaker(
      const std::function<std::unique_ptr<Source>(Workers*)>& make_source,
      const EpochOrder& order, int64_t step, Filler fill)
      : order_(order),
        step_(step),
        fill_(std::move(fill)),
        ahead_(&workers_, step) {
    source_ = make_source(&workers_);
    reader_ = source_->MakeReader();
  }

  // The whole element at the start of `positions`, made ahead. Otherwise the
  // caller makes it, from Resume, Add, Fill and Confirm, and then calls Clear.
  std::optional<Element> TakeAhead(Span positions, int threads,
                                   const std::set<int64_t>& damaged) {
    if (std::optional<Element> ready = ahead_.TakeReady()) return ready;
    threads_ = std::min(threads, source_->thread_limit());
    workers_.set_limit(std::max(threads_, source_->waiting_threads()));
    source_->ForgetPassingFaults();
    if (elements_made_ < kElementsBeforeLookingAhead || examined_ > 0 ||
        positions.size() < step_)
      return std::nullopt;
    positions.end =
        source_->Anticipate(order_, {positions.begin, positions.begin + step_},
                            positions.end, threads_);
    try {
      std::optional<Element> element = ahead_.Take(
          positions, Limits(),
          [this, damaged](Span own) { return MakeAhead(own, damaged); });
      if (element && !element->fault)
        element_bytes_ = (element_bytes_ + element->bytes + 1) / 2;
      return element;
    } catch (...) {
      ahead_.Clear();  // The caller stays, so what is queued is no longer next.
      throw;
    }
  }

  // Says that the caller has moved without reading.
  void Skip() {
    ahead_.Clear();
    Clear();
    elements_made_ = 0;
  }

  void Clear() {
    reader_->Clear();
    found_.clear();
    examined_ = 0;
  }

  // The positions that have been added since Clear.
  int64_t examined() const { return examined_; }

  // After a fault, adds their items again, without a second pass over those of
  // damaged blocks.
  int64_t Resume(std::set<int64_t>* damaged) {
    reader_->Clear();
    return found_.empty() ? 0 : reader_->Add(found_, damaged);
  }

  // As in ItemReader, for the items at the positions `now`.
  int64_t Add(Span now, int64_t horizon, std::set<int64_t>* damaged) {
    source_->Anticipate(order_, now, horizon, threads_);
    items_.clear();
    order_.AppendItems(now, &items_);
    int64_t count = 0;
    if (damaged->empty()) {
      count = reader_->Add(items_, damaged);
    } else {
      std::vector<Span> one(1);
      auto kept = items_.begin();
      for (const Span span : items_) {
        one[0] = span;
        const int64_t added = reader_->Add(one, damaged);
        if (added > 0) *kept++ = span;
        count += added;
      }
      items_.erase(kept, items_.end());
    }
    found_.insert(found_.end(), items_.begin(), items_.end());
    examined_ += now.size();
    return count;
  }

  void Confirm(std::set<int64_t>* damaged) { reader_->Confirm(damaged); }

  Element Fill() {
    Element element = Fill(*reader_);
    if (!element.fault) element_bytes_ = std::max<int64_t>(element.bytes, 1);
    elements_made_ += !element.fault;
    return element;
  }

 private:
  // Enough that handing a job over costs little beside it.
  static constexpr int64_t kJobBytes = 1 << 20;
  static constexpr int64_t kMaxJobElements = 1024;
  static constexpr int64_t kMaxExpectedBytes = 32 << 20;
  // Of all that is made ahead, beside the job that is waited for.
  static constexpr int64_t kMaxBytesAhead = 256 << 20;
  // A reader that skips between its elements, as `shard` does, gets none ahead.
  static constexpr int64_t kElementsBeforeLookingAhead = 2;

  typename LookAhead<Element>::Limits Limits() const {
    const int64_t expected = std::min(source_->items_to_expect() / step_,
                                      kMaxExpectedBytes / element_bytes_);
    const int64_t elements =
        std::max({std::min(kJobBytes / element_bytes_, kMaxJobElements),
                  expected, int64_t{1}});
    // Large jobs are too few to need one in reserve for each thread.
    const int64_t jobs = threads_ == 0  ? 1
                         : expected > 1 ? threads_ + 2
                                        : 2 * threads_ + 2;
    return {elements,
            std::min(jobs, 1 + kMaxBytesAhead / (elements * element_bytes_))};
  }

  // Stops short of a batch that is not simply these positions' items.
  std::vector<Element> MakeAhead(Span positions, std::set<int64_t> damaged) {
    std::vector<Element> elements;
    std::unique_ptr<Reader> reader;
    try {
      if (std::lock_guard lock(mutex_); !idle_readers_.empty()) {
        reader = std::move(idle_readers_.back());
        idle_readers_.pop_back();
      }
      if (!reader) reader = source_->MakeReader();
      std::vector<std::vector<Span>> batches(positions.size() / step_);
      for (std::vector<Span>& items : batches) {
        order_.AppendItems({positions.begin, positions.begin + step_}, &items);
        positions.begin += step_;
      }
      if (damaged.empty()) reader->Expect(batches);
      for (const std::vector<Span>& items : batches) {
        reader->Clear();
        if (reader->Add(items, &damaged) < step_) break;
        elements.push_back(Fill(*reader));
      }
    } catch (const std::exception&) {
      // The caller meets the same fault, in its turn.
    }
    if (!reader) return {};
    try {
      reader->Confirm(&damaged);
      reader->Clear();
      reader->Expect({});
      std::lock_guard lock(mutex_);
      idle_readers_.push_back(std::move(reader));
    } catch (const std::exception&) {
      return {};  // Likewise.
    }
    return elements;
  }

  Element Fill(Reader& reader) const {
    Element element = fill_(reader);
    reader.Clear();  // So that it holds no block that is done with.
    return element;
  }

  const EpochOrder& order_;
  const int64_t step_;
  const Filler fill_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Reader> reader_;
  std::vector<Span> items_, found_;
  int64_t examined_ = 0;
  int threads_ = 0;
  int64_t element_bytes_ = 1;
  // By the caller, since it last skipped.
  int64_t elements_made_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Reader>> idle_readers_;
  LookAhead<Element> ahead_;
  Workers workers_;  // Last, so that its threads end first.
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_ORDER_BATCH_MAKER_H_
