#include "kernels/ops/table/side_table.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace tfdata_ext {
namespace {

// What is converted at once, so that it stays in the cache.
constexpr int64_t kPieceRows = 4096;
constexpr int64_t kPieceBytes = 4 << 20;

}  // namespace

SideTable::Reading::Reading(const Message& message, const PlanTensors& tensors)
    : state(
          SourceState::From(tensors.Get(message["state"], tf::DT_VARIANT, 0))),
      plan(message["table"], tensors, state->table() != nullptr) {}

SideTable::SideTable(const Message& message, const PlanTensors& tensors)
    : name_(message["name"].Text()),
      probe_plan_(message["probes"]),
      keys_(message["keys"], tensors) {
  probe_plan_.CheckWithin(keys_.plan.conversion.outputs.size());
  const int64_t rows = keys_.plan.Selection().count();
  Require(rows <= kMaxGroupedRows, name_, " has too many rows.");
  const Message* const values = message.Find("values");
  if (!values) return;
  values_.emplace(*values, tensors);
  for (const Message& own : message.List("columns")) {
    Column& column = columns_.emplace_back();
    column.is_transient = own.Flag("is_transient");
    if (own.Find("row_shape")) column.row_shape = own.Integers("row_shape");
    column.padding = own["padding"].Text();
  }
  Require(column_count() == conversion()->outputs.size() &&
              values_->plan.Selection().count() == rows,
          "The plan of ", name_, " needs a value for each key and column.");
  null_row_.nodes.emplace_back();
  null_row_.column_starts.resize(conversion()->leaves.size());
  null_row_.file = &name_;
  null_row_.rows = 1;
}

int64_t SideTable::rows_to_read() const {
  return keys_.plan.Selection().count() * (values_ ? 2 : 1);
}

int64_t SideTable::exported_bytes() const {
  return keys_.state->ExportedBytes() +
         (values_ ? values_->state->ExportedBytes() : 0);
}

const ConversionPlan* SideTable::conversion() const {
  return values_ ? &values_->plan.conversion : nullptr;
}

void SideTable::LoadKeys(std::atomic<int64_t>* rows_read) {
  const ConversionPlan& plan = keys_.plan.conversion;
  const int64_t count = keys_.plan.Selection().count();
  const LargeArray<int32_t> numbers(count);
  const LargeArray<int64_t> times(has_time() ? count : 0);
  Conversion conversion(plan);
  key_numbers_ = {};
  ScanTable(keys_.plan, *keys_.state, kPieceRows, [&](ScannedRows rows) {
    const Probes probes(probe_plan_, [&](int output) {
      return Shaped::Of(conversion.ConvertOutput(
          plan.outputs[output], rows.runs, tf::cpu_allocator(), true));
    });
    Require(probes.axes().rank() == 1, name_, " cannot have lists as keys.");
    int32_t* const own = numbers.data() + rows.first;
    int32_t next = key_numbers_.size();
    key_numbers_.Add(probes.key(), rows.count, own);
    for (int64_t i = 0; i < rows.count && !has_time(); ++i) {
      if (own[i] == KeyNumbers::kNone || own[i] == next++) continue;
      throw Error(Error::kInvalidArgument, "has the key ", probes.ShownKey(i),
                  " twice, so a Lookup cannot tell which row is meant")
          .About(name_)
          .Advise(
              "Drop one of them, name more columns in on=, or pass time= to "
              "take the latest.");
    }
    probes.DropTimeless(own);
    if (has_time())
      std::copy_n(probes.times().data(), rows.count, times.data() + rows.first);
    *rows_read += rows.count;
  });
  groups_ = GroupRows(numbers.data(), has_time() ? times.data() : nullptr,
                      count, key_numbers_.size());
}

void SideTable::LoadValues(const Visit& visit,
                           std::atomic<int64_t>* rows_read) {
  if (!values_) {
    groups_.rows = {};
    return;
  }
  const LargeArray<int32_t> places(values_->plan.Selection().count());
  std::fill_n(places.data(), places.size(), -1);
  for (int32_t place = 0; place < groups_.size(); ++place)
    places[groups_.rows[place]] = place;
  groups_.rows = {};

  Conversion conversion(*this->conversion());
  int64_t widest = 1;
  for (int i = 0; i < column_count(); ++i) {
    PrepareColumn(i, conversion);
    if (columns_[i].encoded)
      widest = std::max(widest, columns_[i].encoded->row_bytes());
  }
  kept_runs_.clear();
  kept_firsts_.clear();
  kept_owners_.clear();
  const auto take = [&](ScannedRows rows) {
    const int32_t* const own = places.data() + rows.first;
    visit(own, rows.count, [&](int index) {
      return Shaped::Of(
          Convert(index, rows.runs, conversion, tf::cpu_allocator()));
    });
    *rows_read += rows.count;
    bool is_kept = false;
    for (int i = 0; i < column_count(); ++i)
      is_kept |= Encode(i, rows, own, conversion);
    if (!is_kept) return;
    for (const RowRun& run : rows.runs) {
      kept_runs_.push_back(run);
      kept_firsts_.push_back(std::exchange(rows.first, rows.first + run.count));
    }
    kept_owners_.insert(kept_owners_.end(), rows.owners.begin(),
                        rows.owners.end());
  };
  ScanTable(values_->plan, *values_->state,
            std::clamp<int64_t>(kPieceBytes / widest, 1, kPieceRows), take);

  if (kept_runs_.empty()) return;
  groups_.rows = LargeArray<int32_t>(groups_.size());
  for (int32_t row = 0; row < places.size(); ++row) {
    if (places[row] >= 0) groups_.rows[places[row]] = row;
  }
}

void SideTable::PrepareColumn(int index, Conversion& conversion) {
  Column& column = columns_[index];
  const ConversionPlan& plan = values_->plan.conversion;
  const ConversionPlan::Output& output = plan.outputs[index];
  if (column.is_transient) return;
  column.is_loose.clear();
  const std::vector<RowRun> null_row = {{&null_row_, 0, 1}};
  for (int leaf = output.first_leaf + output.leaf_count;
       leaf-- > output.first_leaf;) {
    try {
      conversion.ConvertOutput({leaf, 1, false, output.dtype}, null_row,
                               tf::cpu_allocator(), true);
    } catch (const Error& error) {
      if (error.is_passing()) throw;
      column.null_fault =
          Error(error.code(), plan.leaves[leaf].label).Advise(error.advice());
    }
  }
  if (!column.row_shape) return;

  int64_t row_bytes = tf::DataTypeSize(output.dtype);
  Require(row_bytes > 0, "Only numbers are encoded.");
  for (const int64_t size : *column.row_shape) {
    Require(size >= 0, "A row's size is negative.");
    row_bytes = SaturatingMultiply(row_bytes, size);
  }
  Require(row_bytes <= kMaxTensorBytes, "A row of ", name_, " is too large.");
  column.encoded.emplace(groups_.size(), row_bytes, column.padding);
  if (column.null_fault) return;
  const int32_t place = no_match();
  PutEncoded(index, Convert(index, null_row, conversion, tf::cpu_allocator()),
             &place, 1);
}

bool SideTable::Encode(int index, const ScannedRows& rows,
                       const int32_t* places, Conversion& conversion) {
  Column& column = columns_[index];
  if (!column.encoded) return !column.is_transient;
  tf::Tensor encoded;
  try {
    encoded = Convert(index, rows.runs, conversion, tf::cpu_allocator());
  } catch (const Error& error) {
    if (error.code() != Error::kInvalidArgument) throw;
    column.is_loose.resize(padding() + 1);
    for (int64_t i = 0; i < rows.count; ++i) {
      if (places[i] >= 0) column.is_loose[places[i]] = true;
    }
    return true;
  }
  PutEncoded(index, encoded, places, rows.count);
  return false;
}

void SideTable::PutEncoded(int index, const tf::Tensor& rows,
                           const int32_t* places, int64_t count) {
  EncodedRows& encoded = *columns_[index].encoded;
  Require(rows.dtype() != tf::DT_VARIANT &&
              rows.TotalBytes() == count * encoded.row_bytes(),
          "Column ", index, " of ", name_, " lacks the shape of its plan.");
  encoded.Put(places, count, static_cast<const char*>(rows.data()));
}

std::vector<int32_t> SideTable::NumbersOf(const Probes& probes) const {
  std::vector<int32_t> numbers(probes.count());
  key_numbers_.Find(probes.key(), numbers.size(), numbers.data());
  probes.DropTimeless(numbers.data());
  return numbers;
}

Matches SideTable::FindRows(const Probes& probes,
                            const TimeSearch& search) const {
  Matches matches = {probes.axes()};
  // Without times each key has one row, so its number is its place.
  std::vector<int32_t>& places = matches.places = NumbersOf(probes);
  if (has_time()) {
    std::vector<PlaceRange> found(places.size());
    search.Find(groups_, places.data(), probes.times().data(), places.size(),
                found.data());
    for (size_t i = 0; i < places.size(); ++i)
      places[i] = found[i].size() ? found[i].end - 1 : KeyNumbers::kNone;
  }
  const auto missing =
      std::find(places.begin(), places.end(), KeyNumbers::kNone);
  if (missing != places.end())
    matches.missing_key = probes.ShownKey(missing - places.begin());
  std::replace(missing, places.end(), KeyNumbers::kNone, no_match());
  return matches;
}

Matches SideTable::FindHistories(const Probes& probes,
                                 const TimeSearch& search) const {
  Matches matches = {probes.axes()};
  matches.axes.sizes.push_back(search.size);
  if (matches.axes.item_count() > kMaxTensorBytes / int64_t{sizeof(int32_t)}) {
    throw Error(Error::kInvalidArgument, "A batch of ", probes.count(),
                " histories of ", search.size, " is over the limit of ",
                kMaxTensorBytes >> 30, " GiB")
        .Advise("Use a smaller batch_size or size.");
  }
  matches.times = probes.times();
  matches.ranges.resize(probes.count());
  search.Find(groups_, NumbersOf(probes).data(), matches.times.data(),
              probes.count(), matches.ranges.data());
  return matches;
}

const std::vector<int32_t>& SideTable::PlacesOf(Matches& matches) const {
  if (matches.ranges.empty() || !matches.places.empty()) return matches.places;
  matches.places.assign(matches.axes.item_count(), padding());
  int32_t* out = matches.places.data();
  for (const PlaceRange range : matches.ranges) {
    std::iota(out, out + range.size(), range.begin);
    out += matches.axes.sizes.back();
  }
  return matches.places;
}

Shaped SideTable::Take(int index, Matches& matches, Conversion& conversion,
                       tf::Allocator* allocator) const {
  const Column& column = columns_[index];
  CheckMatched(column, matches);
  if (!column.encoded) {
    Require(!column.is_transient, "Column ", index, " has not been kept.");
    std::vector<RowRun> rows;
    std::vector<bool> has_row;
    for (const int32_t place : PlacesOf(matches)) {
      has_row.push_back(place != padding());
      if (place != padding()) rows.push_back(LooseRow(place));
    }
    const tf::Tensor batch = Convert(index, rows, conversion, allocator);
    if (batch.dims() == 0 && batch.dtype() == tf::DT_STRING)
      return {{}, batch};  // A tally.
    if (rows.size() == has_row.size()) return Shaped::Of(batch);
    return Spread(Shaped::Of(batch), has_row, column.padding, allocator);
  }

  std::vector<int64_t> shape = *column.row_shape;
  shape.insert(shape.begin(), matches.axes.item_count());
  const ConversionPlan& plan = values_->plan.conversion;
  tf::Tensor batch = Allocate(allocator, plan.outputs[index].dtype, shape,
                              plan.max_tensor_bytes);
  if (batch.NumElements() == 0) return {{}, batch};
  char* const out = static_cast<char*>(batch.data());
  if (matches.ranges.empty()) {
    column.encoded->Take(matches.places.data(), shape[0], out);
  } else {
    column.encoded->TakeRanges(matches.ranges.data(), matches.ranges.size(),
                               matches.axes.sizes.back(), out);
  }
  if (!column.is_loose.empty())
    TakeLooseAmongEncoded(index, PlacesOf(matches), conversion, out);
  return {{}, batch};
}

void SideTable::CheckMatched(const Column& column,
                             const Matches& matches) const {
  const std::vector<int32_t>& places = matches.places;
  if (!column.null_fault ||
      std::find(places.begin(), places.end(), no_match()) == places.end())
    return;
  throw Error(Error::kInvalidArgument, "has no row for ",
              matches.missing_key.empty() ? "a key" : matches.missing_key,
              has_time() ? " at its time" : "", ", so column \"",
              column.null_fault->cause(), "\" is null")
      .About(name_)
      .Advise(column.null_fault->advice());
}

RowRun SideTable::LooseRow(int32_t place) const {
  if (place == no_match()) return {&null_row_, 0, 1};
  const int64_t row = groups_.rows[place],
                run = FindInterval(kept_firsts_, row);
  return {kept_runs_[run].chunk,
          kept_runs_[run].start + row - kept_firsts_[run], 1};
}

tf::Tensor SideTable::Convert(int index, const std::vector<RowRun>& rows,
                              Conversion& conversion,
                              tf::Allocator* allocator) const {
  return conversion.ConvertOutput(values_->plan.conversion.outputs[index], rows,
                                  allocator, true);
}

void SideTable::TakeLooseAmongEncoded(int index,
                                      const std::vector<int32_t>& places,
                                      Conversion& conversion, char* out) const {
  const Column& column = columns_[index];
  std::vector<RowRun> rows;
  std::vector<int64_t> targets;
  for (size_t i = 0; i < places.size(); ++i) {
    if (!column.is_loose[places[i]]) continue;
    rows.push_back(LooseRow(places[i]));
    targets.push_back(i);
  }
  if (rows.empty()) return;
  const tf::Tensor loose =
      Convert(index, rows, conversion, tf::cpu_allocator());
  const int64_t bytes = column.encoded->row_bytes();
  Require(loose.dtype() != tf::DT_VARIANT &&
              loose.TotalBytes() == rows.size() * bytes,
          "Column ", index, " of ", name_, " lacks the shape of its plan.");
  const char* const values = static_cast<const char*>(loose.data());
  for (size_t i = 0; i < targets.size(); ++i)
    std::memcpy(out + targets[i] * bytes, values + i * bytes, bytes);
}

}  // namespace tfdata_ext
