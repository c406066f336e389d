#include "kernels/ops/source/batch_maker.h"

#include <algorithm>
#include <utility>

#include "kernels/ops/base/guard.h"

namespace tfdata_ext {
namespace {

// Enough that handing a job over costs little beside it.
constexpr int64_t kJobBytes = 1 << 20;
constexpr int64_t kMaxJobElements = 1024;
constexpr int64_t kMaxExpectedBytes = 32 << 20;
// Of all that is made ahead, beside the job that is waited for.
constexpr int64_t kMaxBytesAhead = 256 << 20;
// A reader that skips between its elements, as `shard` does, gets none ahead.
constexpr int64_t kElementsBeforeLookingAhead = 2;

int64_t BytesOf(const std::vector<tf::Tensor>& element) {
  constexpr int64_t kBytesOfAnyTensor = 128;
  int64_t bytes = 0;
  for (const tf::Tensor& tensor : element) {
    for (const tf::Tensor& part : DenseParts(tensor))
      bytes += part.TotalBytes() + kBytesOfAnyTensor;
  }
  return bytes;
}

}  // namespace

BatchMaker::BatchMaker(
    const std::function<std::unique_ptr<ItemSource>(Workers*)>& make_source,
    const EpochOrder& order, Shape shape, tf::Allocator* allocator)
    : order_(order),
      shape_(shape),
      allocator_(allocator),
      ahead_(&workers_, shape.items) {
  source_ = make_source(&workers_);
  reader_ = source_->MakeReader();
}

std::optional<BatchMaker::Element> BatchMaker::TakeAhead(
    Span positions, int threads, const std::set<int64_t>& damaged) {
  if (std::optional<Element> ready = ahead_.TakeReady()) return ready;
  threads_ = threads;
  workers_.set_limit(std::max(threads, source_->waiting_threads()));
  source_->ForgetPassingFaults();
  if (elements_made_ < kElementsBeforeLookingAhead ||
      positions.size() < shape_.items)
    return std::nullopt;
  positions.end = source_->Anticipate(
      order_, {positions.begin, positions.begin + shape_.items}, positions.end,
      threads_);
  std::optional<Element> element = ahead_.Take(
      positions, Limits(),
      [this, damaged](Span own) { return MakeAhead(own, damaged); });
  if (element && !element->fault)
    element_bytes_ = (element_bytes_ + BytesOf(element->tensors)) / 2;
  return element;
}

void BatchMaker::Skip() {
  ahead_.Clear();
  elements_made_ = 0;
}

int64_t BatchMaker::Add(Span now, int64_t horizon, std::set<int64_t>* damaged) {
  source_->Anticipate(order_, now, horizon, threads_);
  items_.clear();
  order_.AppendItems(now, &items_);
  return reader_->Add(items_, damaged);
}

BatchMaker::Element BatchMaker::Fill() {
  Element element = Fill(*reader_);
  if (!element.fault) element_bytes_ = BytesOf(element.tensors);
  elements_made_ += !element.fault;
  return element;
}

LookAhead<BatchMaker::Element>::Limits BatchMaker::Limits() const {
  const int64_t expected = std::min(source_->items_to_expect() / shape_.items,
                                    kMaxExpectedBytes / element_bytes_);
  const int64_t elements =
      std::max({std::min(kJobBytes / element_bytes_, kMaxJobElements), expected,
                int64_t{1}});
  // Large jobs are too few to need one in reserve for each thread.
  const int64_t jobs = threads_ == 0  ? 1
                       : expected > 1 ? threads_ + 2
                                      : 2 * threads_ + 2;
  return {elements,
          std::min(jobs, 1 + kMaxBytesAhead / (elements * element_bytes_))};
}

// Stops short of a batch that is not simply these positions' items.
std::vector<BatchMaker::Element> BatchMaker::MakeAhead(
    Span positions, std::set<int64_t> damaged) {
  std::vector<Element> elements;
  try {
    std::unique_ptr<ItemReader> reader;
    if (std::lock_guard lock(mutex_); !idle_readers_.empty()) {
      reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
    }
    if (!reader) reader = source_->MakeReader();
    std::vector<std::vector<Span>> batches(positions.size() / shape_.items);
    for (std::vector<Span>& items : batches) {
      order_.AppendItems({positions.begin, positions.begin + shape_.items},
                         &items);
      positions.begin += shape_.items;
    }
    if (damaged.empty()) reader->Expect(batches);
    for (const std::vector<Span>& items : batches) {
      reader->Clear();
      if (reader->Add(items, &damaged) < shape_.items) break;
      elements.push_back(Fill(*reader));
    }
    reader->Clear();
    reader->Expect({});
    std::lock_guard lock(mutex_);
    idle_readers_.push_back(std::move(reader));
  } catch (const std::exception&) {
    // The caller meets the same fault, in its turn.
  }
  return elements;
}

BatchMaker::Element BatchMaker::Fill(ItemReader& reader) const {
  Element element;
  try {
    element.tensors = reader.Fill(allocator_, shape_.is_batch);
  } catch (const Error& error) {
    if (error.is_passing()) throw;
    element.fault = std::current_exception();
  } catch (const StatusException&) {
    element.fault = std::current_exception();
  }
  reader.Clear();  // So that it holds no block that is done with.
  return element;
}

}  // namespace tfdata_ext
