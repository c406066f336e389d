#include "kernels/core/order/order.h"

#include <iterator>
#include <utility>

#include "kernels/core/base/random.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kStoredTurns = 1024;

}  // namespace

EpochOrder::EpochOrder(const Segments& segments, const Lanes& lanes,
                       int64_t buffer_bytes, std::optional<uint64_t> key)
    : size_(segments.item_count()) {
  if (!key) return;
  const Runs runs(segments, lanes, buffer_bytes);
  for (int64_t lane = 0; lane < lanes.owned; ++lane) {
    const uint64_t own =
        lanes.count > 1 ? DeriveKey(*key, lanes.first + lane + 1) : *key;
    lanes_.emplace_back(runs, lane, own, /*evens_out=*/!lanes.is_released());
  }
  whole_rounds_ = size_ / lanes.owned;
  turn_key_ = DeriveKey(DeriveKey(*key, 0), lanes.first);
  MakeTurns();
}

void EpochOrder::MakeTurns() {
  const int64_t count = lanes_.size();
  for (int64_t i = 0; i == 0 || i < kStoredTurns / count; ++i) {
    const Permutation permutation(count, DeriveKey(~turn_key_, i));
    for (int64_t turn = 0; turn < count; ++turn)
      turns_.push_back(count > 1 ? permutation(turn) : 0);
    for (int64_t turn = 0; turn < count; ++turn)
      turns_.push_back(turns_[turns_.size() - count]);
    if (count == 1) break;
  }
  const int32_t* const turns = TurnsOf(whole_rounds_);
  std::vector<int32_t> longer;
  std::copy_if(
      turns, turns + count, std::back_inserter(longer),
      [&](int32_t lane) { return lanes_[lane].size() > whole_rounds_; });
  last_turns_ = std::move(longer);
}

const int32_t* EpochOrder::TurnsOf(int64_t round) const {
  if (round == whole_rounds_ && !last_turns_.empty()) return last_turns_.data();
  const int64_t count = lanes_.size();
  const uint64_t drawn = Below(DeriveKey(turn_key_, round), turns_.size() / 2);
  return &turns_[drawn + drawn / count * count];
}

void EpochOrder::AppendItems(Span positions, std::vector<Span>* items) const {
  if (lanes_.empty()) return items->push_back(positions);
  if (positions.size() == 0) return;
  const int64_t count = lanes_.size();
  const Span rounds = {positions.begin / count,
                       (positions.end - 1) / count + 1};
  // A lane finds many items at once faster than each alone.
  std::vector<int64_t> found;
  if (positions.size() >= 2 * count) {
    found.resize(count * rounds.size());
    for (int64_t lane = 0; lane < count; ++lane) {
      lanes_[lane].FindItems(
          {rounds.begin, std::min(rounds.end, lanes_[lane].size())},
          &found[lane * rounds.size()]);
    }
  }

  items->resize(items->size() + positions.size());
  Span* out = items->data() + items->size() - positions.size();
  if (count == 1 && !found.empty()) {
    for (const int64_t item : found) *out++ = {item, item + 1};
    return;
  }
  for (int64_t round = rounds.begin; round < rounds.end; ++round) {
    const int32_t* const turns = TurnsOf(round);
    const int64_t stop = std::min(positions.end - round * count, count);
    for (int64_t turn = std::max<int64_t>(positions.begin - round * count, 0);
         turn < stop; ++turn) {
      int64_t item;
      if (found.empty()) {
        lanes_[turns[turn]].FindItems({round, round + 1}, &item);
      } else {
        item = found[turns[turn] * rounds.size() + round - rounds.begin];
      }
      *out++ = {item, item + 1};
    }
  }
}

}  // namespace tfdata_ext
