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

template <typename ByPipeline>
void DropEnded(ByPipeline& entries) {
  for (auto own = entries.begin(); own != entries.end();)
    own = own->first.expired() ? entries.erase(own) : ++own;
}

// The number of the epoch that the first such input began with.
int64_t PairedNumber(const Pipeline& pipeline, const ZipInput& input,
                     const Epoch& own) {
  struct Firsts {
    std::mutex mutex;
    std::map<Pipeline, std::map<std::pair<ZipInput, int64_t>, int64_t>,
             std::owner_less<>>
        numbers;
  };
  static auto* const firsts = new Firsts;
  std::lock_guard lock(firsts->mutex);
  DropEnded(firsts->numbers);
  return firsts->numbers[pipeline]
      .try_emplace({input, own.seed}, own.number)
      .first->second;
}

}  // namespace

Epoch EpochCounter::Take(const Pipeline& pipeline,
                         const std::optional<ZipInput>& zipped) {
  std::lock_guard lock(mutex_);
  restored_.clear();
  const auto own = begun_.find(pipeline);
  if (own == begun_.end()) {
    if (zipped) {
      const int64_t paired = PairedNumber(pipeline, *zipped, next_);
      if (!is_sought_) next_.number = paired;
    }
    is_sought_ = false;
    Begin(pipeline, next_.following());
    return std::exchange(next_, next_.following());
  }
  Epoch& next = own->second.next;
  const Epoch epoch = std::exchange(next, next.following());
  if (own->second.settings == settings_ && next.number > next_.number)
    next_ = next;
  return epoch;
}

void EpochCounter::Begin(const Pipeline& pipeline, Epoch next) {
  DropEnded(begun_);
  if (!pipeline.expired()) begun_[pipeline] = {next, settings_};
}

Epoch EpochCounter::next(const Pipeline& pipeline) const {
  std::lock_guard lock(mutex_);
  const auto own = begun_.find(pipeline);
  return own == begun_.end() ? next_ : own->second.next;
}

void EpochCounter::Seek(int64_t number, int64_t skipped) {
  std::lock_guard lock(mutex_);
  next_.number = number;
  next_.skipped = skipped;
  is_sought_ = true;
  ++settings_;
  restored_.clear();
}

void EpochCounter::Reseed(int64_t seed) {
  std::lock_guard lock(mutex_);
  next_.seed = seed;
  ++settings_;
}

std::optional<Epoch> EpochCounter::sought() const {
  std::lock_guard lock(mutex_);
  return is_sought_ ? std::optional(next_) : std::nullopt;
}

int64_t EpochCounter::TakeSkipped(const Pipeline& pipeline) {
  std::lock_guard lock(mutex_);
  const auto own = begun_.find(pipeline);
  return std::exchange((own == begun_.end() ? next_ : own->second.next).skipped,
                       0);
}

void EpochCounter::Restore(const void* iterator, const std::string& prefix,
                           Epoch next, const Pipeline& pipeline) {
  std::lock_guard lock(mutex_);
  if (next.seed != next_.seed) restored_.clear();
  restored_[prefix] = {iterator, next, pipeline};
  is_sought_ = false;
  ++settings_;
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
  for (const auto& [prefix, own] : restored_) begun_.erase(own.pipeline);
  for (const auto& [prefix, own] : restored_) {
    if (own.next.number > next_.number) next_ = own.next;
    const auto other = begun_.find(own.pipeline);
    if (other == begun_.end() || own.next.number > other->second.next.number)
      Begin(own.pipeline, own.next);
  }
}

void EpochCounter::EndRestore() {
  std::lock_guard lock(mutex_);
  restored_.clear();
}

IteratorEpoch::~IteratorEpoch() {
  if (is_just_restored_) counter_->Withdraw(this);
}

const Epoch& IteratorEpoch::Take(const std::optional<ZipInput>& zipped) {
  if (!epoch_) epoch_ = counter_->Take(pipeline_, zipped);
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
  const Epoch next = counter_->next(pipeline_), epoch = epoch_.value_or(next);
  writer.Integer(kSeed, epoch.seed);
  writer.Integer(kEpoch, epoch.number);
  writer.Integer(kEpochTaken, taken());
  writer.Integer(kNextEpoch, next.number);
  writer.Integer(kNextSkipped, next.skipped);
}

void IteratorEpoch::Restore(const CheckpointReader& reader,
                            bool has_released_order) {
  Epoch epoch = {reader.Integer(kSeed, -kInt64Max - 1),
                 reader.Integer(kEpoch, 0, Epoch::kMaxNumber), 0,
                 has_released_order};
  epoch_.reset();
  if (reader.Integer(kEpochTaken, 0, 1)) {
    epoch_ = epoch;
    ++epoch.number;
  }
  if (reader.Has(kNextEpoch)) {
    epoch.number = reader.Integer(kNextEpoch, 0, Epoch::kMaxNumber + 1);
    epoch.skipped = reader.Integer(kNextSkipped);
  }
  counter_->Restore(this, reader.prefix(), epoch,
                    taken() ? pipeline_ : Pipeline());
  is_just_restored_ = true;
}

}  // namespace tfdata_ext
