#include "kernels/ops/table/list_reader.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "kernels/core/base/random.h"
#include "kernels/core/keys/groups.h"
#include "kernels/ops/table/list_plan.h"
#include "kernels/ops/table/padded_lists.h"
#include "kernels/ops/table/row_converter.h"

namespace tfdata_ext {
namespace {

// Integers that sort as the times do, with nulls last.
std::vector<int64_t> SortableTimes(const std::vector<tf::Tensor>& own,
                                   ListPlan::Time time) {
  const tf::Tensor& values = own[time.values];
  const bool* const is_null = own[time.marks].flat<bool>().data();
  const bool is_real = values.dtype() == tf::DT_DOUBLE;
  std::vector<int64_t> times(values.NumElements());
  for (size_t i = 0; i < times.size(); ++i) {
    times[i] = is_null[i] ? kInt64Max
               : is_real  ? OrderedBits(static_cast<double*>(values.data())[i])
                          : static_cast<int64_t*>(values.data())[i];
  }
  return times;
}

// Some rows of each list of a batch, in the order in which they are given.
struct Choice {
  void Clear() {
    rows.clear();
    lengths.clear();
  }

  std::vector<Span> rows;
  // By list.
  std::vector<int64_t> lengths;
};

// Only the times are converted for all rows of a list. So a row that is not
// drawn costs little, and nor does any but the first for a Static.
class ListReader : public ItemReader {
 public:
  ListReader(const TableView& table, const RowLayout& layout, BlockCache& cache,
             uint64_t epoch_key)
      : plan_(*table.lists),
        epoch_key_(epoch_key),
        finder_(table.index, layout, cache),
        converter_(table.plan, layout) {
    if (table.related) joiner_.emplace(*table.related);
  }

  void Clear() override {
    finder_.Clear();
    lists_.clear();
    whole_.clear();
    found_.clear();
  }

  // A list that has lost a row to damage is left out whole.
  int64_t Add(const std::vector<Span>& items,
              std::set<int64_t>* damaged) override {
    const int64_t before = lists_.size();
    for (const Span& span : items) {
      for (int64_t list = span.begin; list < span.end; ++list) {
        const Span places = plan_.rows().PlacesOf({list, list + 1});
        added_.clear();
        plan_.rows().AppendRows(places, &added_);
        found_.insert(found_.end(), added_.begin(), added_.end());
        if (finder_.Add(added_, damaged) < places.size()) continue;
        whole_.insert(whole_.end(), added_.begin(), added_.end());
        lists_.push_back({list, places});
      }
    }
    return lists_.size() - before;
  }

  void Confirm(std::set<int64_t>* damaged) override {
    finder_.Confirm(damaged);
  }

  std::vector<tf::Tensor> Fill(tf::Allocator* allocator,
                               bool as_batch) override {
    ReadTimes(allocator);
    const bool is_whole = Choose();
    std::vector<tf::Tensor> rows = TensorsOf(is_whole ? whole_ : along_.rows,
                                             along_, plan_.along, allocator),
                            firsts = TensorsOf(first_.rows, first_, plan_.first,
                                               allocator);
    // A batch of nothing but pad_remainder's lists still has a place.
    int64_t size = std::max<int64_t>(plan_.size, 1);
    for (const int64_t length : along_.lengths) size = std::max(size, length);

    std::vector<tf::Tensor> tensors;
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      const ListPlan::Output& output = plan_.outputs[i];
      Shaped shaped = Shaped::Of(output.is_static ? firsts[i] : rows[i]);
      Require(shaped.splits.size() == output.ragged_rank,
              "A tensor of a list lacks the ragged_rank of its plan.");
      if (!output.is_static) {
        shaped = PaddedLists(std::move(shaped), along_.lengths, size,
                             output.row_shape, output.padding, allocator);
      }
      tensors.push_back(std::move(shaped).Packed(as_batch));
    }
    return tensors;
  }

 private:
  struct List {
    int64_t number;
    Span places;
  };

  // Their slices are held, and none is damaged.
  void Find(const std::vector<Span>& rows) {
    if (rows == found_) return;
    found_.clear();
    finder_.ForgetRows();
    std::set<int64_t> damaged;
    finder_.Add(rows, &damaged);
    found_ = rows;
  }

  void ReadTimes(tf::Allocator* allocator) {
    if (!plan_.order && plan_.history_times.empty()) return;
    Find(whole_);
    times_ = converter_.Convert(finder_, allocator, true, &plan_.times);
    if (plan_.order) order_ = SortableTimes(times_, *plan_.order);
    earliest_.clear();
    for (const ListPlan::Time time : plan_.history_times)
      earliest_.push_back(Earliest(SortableTimes(times_, time)));
  }

  // Each list's row with the least of these, counted among the batch's rows.
  std::vector<int64_t> Earliest(const std::vector<int64_t>& times) const {
    std::vector<int64_t> rows;
    auto begin = times.begin();
    for (const List& list : lists_) {
      const auto end = begin + list.places.size();
      rows.push_back(std::min_element(begin, end) - times.begin());
      begin = end;
    }
    return rows;
  }

  // Says whether it is all rows as they are stored. `along_` then lists none.
  bool Choose() {
    along_.Clear();
    first_.Clear();
    bool is_whole = true;
    const int64_t* times = order_.data();
    for (const List& list : lists_) {
      const int64_t length = list.places.size();
      const bool is_sorted =
          !plan_.order || std::is_sorted(times, times + length);
      const int64_t first =
          is_sorted ? 0 : std::min_element(times, times + length) - times;
      AppendRow(list, first, &first_);
      first_.lengths.push_back(1);
      along_.lengths.push_back(plan_.size ? std::min(length, plan_.size)
                                          : length);
      is_whole &= is_sorted && along_.lengths.back() == length;
      if (plan_.order) times += length;
    }
    if (!is_whole) ChooseAlong();
    return is_whole;
  }

  void ChooseAlong() {
    // The order of the lists takes keys that are derived from the epoch's own.
    const uint64_t key = ~epoch_key_;
    const int64_t* times = order_.data();
    for (const List& list : lists_) {
      const int64_t length = list.places.size();
      if (plan_.size && length > plan_.size) {
        sampler_.Draw(length, plan_.size,
                      DeriveKey(key, uint64_t(plan_.first_list) + list.number),
                      &offsets_);
      } else {
        offsets_.resize(length);
        std::iota(offsets_.begin(), offsets_.end(), 0);
      }
      if (plan_.order) {
        std::sort(offsets_.begin(), offsets_.end(), [&](int64_t a, int64_t b) {
          return std::pair(times[a], a) < std::pair(times[b], b);
        });
        times += length;
      }
      for (const int64_t offset : offsets_) AppendRow(list, offset, &along_);
    }
  }

  void AppendRow(const List& list, int64_t offset, Choice* choice) const {
    const int64_t place = list.places.begin + offset;
    plan_.rows().AppendRows({place, place + 1}, &choice->rows);
  }

  // One for each output, of which those that `share` lacks may be empty.
  std::vector<tf::Tensor> TensorsOf(const std::vector<Span>& rows,
                                    const Choice& choice,
                                    const JoinShare& share,
                                    tf::Allocator* allocator) {
    if (share.is_empty()) return {};
    Find(rows);
    std::vector<tf::Tensor> own =
        converter_.Convert(finder_, allocator, true, &share.outputs);
    if (!joiner_) return own;
    std::vector<tf::Tensor> for_histories = own;
    for (size_t i = 0; i < earliest_.size(); ++i) {
      const int output = plan_.history_times[i].values;
      if (!share.outputs[output]) continue;
      std::vector<int64_t> sources;
      for (size_t list = 0; list < lists_.size(); ++list)
        sources.insert(sources.end(), choice.lengths[list], earliest_[i][list]);
      for_histories[output] = TakeRows(times_[output], sources, {}, allocator);
    }
    return joiner_->JoinShareOf(share, own, for_histories, allocator);
  }

  const ListPlan& plan_;
  const uint64_t epoch_key_;
  RowFinder finder_;
  RowConverter converter_;
  std::optional<Joiner> joiner_;
  RowSampler sampler_;

  // These are of the batch at hand.
  std::vector<List> lists_;
  // All rows of its lists, and those that the finder was given.
  std::vector<Span> whole_, found_;
  // For each of all those rows.
  std::vector<tf::Tensor> times_;
  std::vector<int64_t> order_;
  // By the histories' time, and then by list.
  std::vector<std::vector<int64_t>> earliest_;
  Choice along_, first_;

  std::vector<Span> added_;
  std::vector<int64_t> offsets_;
};

}  // namespace

std::unique_ptr<ItemReader> MakeListReader(const TableView& table,
                                           const RowLayout& layout,
                                           BlockCache& cache,
                                           uint64_t epoch_key) {
  return std::make_unique<ListReader>(table, layout, cache, epoch_key);
}

}  // namespace tfdata_ext
