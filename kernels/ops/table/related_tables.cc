#include "kernels/ops/table/related_tables.h"

#include <algorithm>
#include <string>
#include <utility>

#include "kernels/core/base/stop_scope.h"

namespace tfdata_ext {
namespace {

int IndexIn(const Message& message, const char* name, int64_t least,
            int64_t end) {
  const int64_t index = message.Integer(name, -1);
  Require(least <= index && index < end, "The plan's ", name, " ", index,
          " is out of range.");
  return index;
}

}  // namespace

RelatedTables::Relation::Relation(const Message& message, int64_t side_count,
                                  int64_t earlier_count)
    : side(IndexIn(message, "side", 0, side_count)),
      parent(IndexIn(message, "parent", kOwnTable, earlier_count)),
      probes(message["probes"]),
      is_history(message.Find("size") != nullptr),
      is_resolved(message.Flag("is_resolved")) {
  search.size = message.Integer("size", 1);
  search.is_inclusive = !is_history;
  if (const Message* const clock = message.Find("clock")) {
    search.is_real = clock->Flag("is_real");
    search.row_tick = clock->Integer("row_tick", 1);
    search.event_tick = clock->Integer("event_tick", 1);
    age_unit = (*clock)["age_unit"].Real();
    if (const Message* const age = clock->Find("max_age"))
      search.max_age =
          search.is_real ? OrderedBits(age->Real()) : age->Integer();
  }
  Require(search.size > 0 && search.row_tick > 0 && search.event_tick > 0 &&
              (parent != kOwnTable ? !is_history : !is_resolved) &&
              (probes.has_time || !is_history),
          "The plan of the key \"", probes.names[0], "\" is inconsistent.");
}

RelatedTables::RelatedTables(tf::Tensor plan, std::vector<tf::Tensor> tensors)
    : plan_(std::move(plan)), tensors_{std::move(tensors)} {
  Require(plan_.dtype() == tf::DT_STRING && plan_.dims() == 0,
          "plan must be one string.");
  const Message message = Message::Parse(plan_.scalar<tf::tstring>()());
  if (message.Flag("loads_whole_table")) max_tensor_bytes_ = kInt64Max;
  for (const Message& side : message.List("sides"))
    rows_to_read_ += sides_.emplace_back(side, tensors_).rows_to_read();
  for (const Message& own : message.List("relations")) {
    const Relation& relation =
        relations_.emplace_back(own, sides_.size(), relations_.size());
    Require(relation.probes.has_time == sides_[relation.side].has_time(),
            "Both sides of a relation have a time, or neither.");
    if (relation.parent == kOwnTable) continue;
    relation.probes.CheckWithin(
        sides_[relations_[relation.parent].side].column_count());
  }
  for (const Message& result : message.List("results"))
    results_.push_back(ReadResult(result));
  message.CheckAllRead();
}

RelatedTables::Result RelatedTables::ReadResult(const Message& message) const {
  Result result = {TypeOf(message)};
  result.ragged_rank = message.Integer("ragged_rank", 0);
  result.is_tally = message.Flag("is_tally");
  std::vector<int64_t> places;
  for (const Message& own : message.List("pieces")) {
    Piece piece = {
        static_cast<Piece::Kind>(IndexIn(own, "kind", 0, Piece::kAge + 1)),
        IndexIn(own, "relation", kOwnTable, relations_.size()), 0,
        own.Integers("places")};
    const Relation* const relation =
        piece.relation == kOwnTable ? nullptr : &relations_[piece.relation];
    if (piece.kind == Piece::kColumn) {
      piece.column =
          IndexIn(own, "column", 0,
                  relation ? sides_[relation->side].column_count() : INT32_MAX);
    } else {
      Require(relation && (piece.kind != Piece::kAge || relation->is_history),
              "The plan has a mask or an age of no history.");
    }
    places.insert(places.end(), piece.places.begin(), piece.places.end());
    result.pieces.push_back(std::move(piece));
  }
  result.stack_width = places.size();
  std::sort(places.begin(), places.end());
  for (size_t i = 0; i < places.size(); ++i)
    Require(places[i] == i, "The pieces of a Stack must fill it.");
  Require(places.empty() ? result.pieces.size() == 1
                         : tf::DataTypeSize(result.dtype) > 0,
          "A tensor is one piece, or a Stack of numbers.");
  return result;
}

int64_t RelatedTables::ExportedBytes() const {
  int64_t bytes = plan_.TotalBytes();
  for (const tf::Tensor& tensor : tensors()) bytes += tensor.TotalBytes();
  for (const SideTable& side : sides_) bytes += side.exported_bytes();
  return bytes;
}

tf::DataTypeVector RelatedTables::OutputTypes(const ConversionPlan& own,
                                              bool is_batched) const {
  for (const Relation& relation : relations_) {
    if (relation.parent == kOwnTable)
      relation.probes.CheckWithin(own.outputs.size());
  }
  tf::DataTypeVector types;
  for (const Result& result : results_) {
    for (const Piece& piece : result.pieces) {
      Require(piece.relation != kOwnTable || piece.column < own.outputs.size(),
              "The plan's column ", piece.column, " is out of range.");
    }
    const bool is_ragged = result.ragged_rank > (is_batched ? 0 : 1);
    types.push_back(is_ragged ? tf::DT_VARIANT : result.dtype);
  }
  return types;
}

void RelatedTables::Load() {
  if (is_loaded_) return;
  std::unique_lock lock(loading_, std::defer_lock);
  while (!lock.try_lock_for(StopScope::kPollInterval))
    StopScope::ThrowIfStopped();
  if (fault_) std::rethrow_exception(fault_);
  if (is_loaded_) return;
  rows_read_ = 0;
  try {
    for (SideTable& side : sides_) side.LoadKeys(&rows_read_);
    for (size_t side = 0; side < sides_.size(); ++side) LoadValues(side);
  } catch (const Error& error) {
    if (!error.is_passing()) fault_ = std::current_exception();
    throw;
  } catch (const std::bad_alloc&) {
    throw Error(Error::kResourceExhausted,
                "Out of memory while the side tables were loaded")
        .Advise("Select fewer of their columns, or filter a History's events.");
  }
  is_loaded_ = true;
}

void RelatedTables::LoadValues(int side) {
  std::vector<Relation*> nested;
  for (Relation& relation : relations_) {
    if (!relation.is_resolved || relations_[relation.parent].side != side)
      continue;
    nested.push_back(&relation);
    const SideTable &parent = sides_[side], &child = sides_[relation.side];
    const int32_t from[] = {parent.no_match(), parent.padding()},
                  to[] = {child.no_match(), child.padding()};
    relation.resolved.emplace(parent.no_match(), sizeof(int32_t), "");
    relation.resolved->Put(from, 2, reinterpret_cast<const char*>(to));
  }
  const auto resolve = [&](const int32_t* places, int64_t count,
                           const std::function<Shaped(int)>& convert) {
    for (Relation* const relation : nested) {
      const Probes probes(relation->probes, convert);
      Require(probes.axes().rank() == 1, "A list of keys is not resolved.");
      const Matches found =
          sides_[relation->side].FindRows(probes, relation->search);
      relation->resolved->Put(
          places, count, reinterpret_cast<const char*>(found.places.data()));
    }
  };
  sides_[side].LoadValues(resolve, &rows_read_);
}

double RelatedTables::progress() const {
  return rows_to_read_ ? double(rows_read_) / rows_to_read_ : 1;
}

}  // namespace tfdata_ext
