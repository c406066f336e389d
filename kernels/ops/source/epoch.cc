#include "kernels/ops/source/epoch.h"

#include <utility>

namespace tfdata_ext {
namespace {

constexpr char kSeed[] = "seed";
constexpr char kEpoch[] = "epoch";
constexpr char kEpochTaken[] = "epoch_taken";
// The first release's checkpoints lack these.
constexpr char kNextEpoch[] = "next_epoch";
constexpr char kNextSkipped[] = "next_skipped";

}  // namespace

Epoch EpochCounter::Take() {
  std::lock_guard lock(mutex_);
  restored_.clear();
  return std::exchange(next_, {next_.seed, next_.number + 1});
}

Epoch EpochCounter::next() const {
  std::lock_guard lock(mutex_);
  return next_;
}

void EpochCounter::Seek(int64_t number, int64_t skipped) {
  std::lock_guard lock(mutex_);
  next_ = {next_.seed, number, skipped};
  restored_.clear();
}

int64_t EpochCounter::TakeSkipped() {
  std::lock_guard lock(mutex_);
  return std::exchange(next_.skipped, 0);
}

void EpochCounter::Restore(const void* iterator, const std::string& prefix,
                           Epoch next) {
  std::lock_guard lock(mutex_);
  if (next.seed != next_.seed) restored_.clear();
  restored_[prefix] = {iterator, next};
  FollowFurthest();
}

void EpochCounter::Withdraw(const void* iterator) {
  std::lock_guard lock(mutex_);
  for (auto own = restored_.begin(); own != restored_.end();)
    own = own->second.iterator == iterator ? restored_.erase(own) : ++own;
  FollowFurthest();
}

void EpochCounter::FollowFurthest() {
  if (restored_.empty()) return;
  next_ = restored_.begin()->second.next;
  for (const auto& [prefix, own] : restored_) {
    if (own.next.number > next_.number) next_ = own.next;
  }
}

void EpochCounter::EndRestore() {
  std::lock_guard lock(mutex_);
  restored_.clear();
}

IteratorEpoch::~IteratorEpoch() {
  if (is_just_restored_) counter_->Withdraw(this);
}

const Epoch& IteratorEpoch::Take() {
  if (!epoch_) epoch_ = counter_->Take();
  return *epoch_;
}

void IteratorEpoch::Adopt(Epoch epoch) {
  epoch_ = epoch;
  counter_->Seek(epoch.number + 1, 0);
}

void IteratorEpoch::BeforeReading() {
  if (std::exchange(is_just_restored_, false)) counter_->EndRestore();
}

void IteratorEpoch::Save(CheckpointWriter& writer) const {
  const Epoch next = counter_->next(), epoch = epoch_.value_or(next);
  writer.Integer(kSeed, epoch.seed);
  writer.Integer(kEpoch, epoch.number);
  writer.Integer(kEpochTaken, taken());
  writer.Integer(kNextEpoch, next.number);
  writer.Integer(kNextSkipped, next.skipped);
}

void IteratorEpoch::Restore(const CheckpointReader& reader) {
  Epoch epoch = {reader.Integer(kSeed, -kInt64Max - 1),
                 reader.Integer(kEpoch, 0, Epoch::kMaxNumber)};
  epoch_.reset();
  if (reader.Integer(kEpochTaken, 0, 1)) {
    epoch_ = epoch;
    ++epoch.number;
  }
  if (reader.Has(kNextEpoch)) {
    epoch.number = reader.Integer(kNextEpoch, 0, Epoch::kMaxNumber + 1);
    epoch.skipped = reader.Integer(kNextSkipped);
  }
  counter_->Restore(this, reader.prefix(), epoch);
  is_just_restored_ = true;
}

}  // namespace tfdata_ext
