#include "kernels/ops/table/joiner.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/core/base/with_size.h"

namespace tfdata_ext {
namespace {

constexpr int kOwnTable = RelatedTables::kOwnTable;

// Calls write(out) with the new tensor's numbers, in their own type.
template <typename Write>
tf::Tensor NumbersBy(tf::DataType dtype, int64_t count,
                     tf::Allocator* allocator, Write write) {
  tf::Tensor tensor = Allocate(allocator, dtype, {count});
  WithType(ToDType(dtype), [&](auto value) {
    using Out = decltype(value);
    if constexpr (!std::is_same_v<Out, std::string_view>)
      write(static_cast<Out*>(tensor.data()));
  });
  return tensor;
}

}  // namespace

JoinShare JoinShare::Of(const RelatedTables* tables, int own_outputs,
                        std::vector<bool> results) {
  if (!tables) return {results, results};
  JoinShare share = {results, std::vector<bool>(own_outputs),
                     std::vector<bool>(tables->relations().size())};
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    for (const RelatedTables::Piece& piece : tables->results()[i].pieces) {
      if (piece.relation == kOwnTable) share.outputs[piece.column] = true;
      for (int own = piece.relation; own != kOwnTable;) {
        share.relations[own] = true;
        const RelatedTables::Relation& relation = tables->relations()[own];
        if ((own = relation.parent) != kOwnTable) continue;
        std::fill_n(share.outputs.begin() + relation.probes.first_output,
                    relation.probes.output_count(), true);
      }
    }
  }
  return share;
}

bool JoinShare::is_empty() const {
  return std::find(results.begin(), results.end(), true) == results.end();
}

Joiner::Joiner(RelatedTables& tables)
    : tables_(tables), conversions_(tables.sides().size()) {
  for (size_t side = 0; side < conversions_.size(); ++side) {
    if (const ConversionPlan* plan = tables.sides()[side].conversion())
      conversions_[side].emplace(*plan);
  }
}

std::vector<tf::Tensor> Joiner::Join(
    const JoinShare* share, const std::vector<tf::Tensor>& own,
    const std::vector<tf::Tensor>& for_histories, tf::Allocator* allocator,
    bool as_batch) {
  tables_.Load();
  own_ = &own;
  allocator_ = allocator;
  matches_.assign(tables_.relations().size(), {});
  for (size_t i = 0; i < matches_.size(); ++i) {
    if (share && !share->relations[i]) continue;
    const Relation& relation = tables_.relations()[i];
    matches_[i] =
        relation.parent == kOwnTable
            ? Find(relation, relation.is_history ? for_histories : own)
            : FindNested(relation);
  }
  std::vector<tf::Tensor> tensors(tables_.results().size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!share || share->results[i])
      tensors[i] = Make(tables_.results()[i], as_batch);
  }
  return tensors;
}

Matches Joiner::Find(const Relation& relation,
                     const std::vector<tf::Tensor>& own) {
  const Probes probes(relation.probes,
                      [&](int output) { return Shaped::Of(own[output]); });
  const SideTable& side = tables_.sides()[relation.side];
  if (!relation.is_history) return side.FindRows(probes, relation.search);
  return side.FindHistories(probes, relation.search);
}

Matches Joiner::FindNested(const Relation& relation) {
  const SideTable &above = SideOf(relation.parent),
                  &side = tables_.sides()[relation.side];
  Matches& parent = matches_[relation.parent];
  const std::vector<int32_t>& places = above.PlacesOf(parent);
  if (relation.is_resolved) {
    Matches matches = {parent.axes};
    matches.places.resize(places.size());
    relation.resolved->Take(places.data(), places.size(),
                            reinterpret_cast<char*>(matches.places.data()));
    return matches;
  }
  const Probes probes(relation.probes, [&](int output) {
    return ColumnOf(relation.parent, output);
  });
  Matches matches = side.FindRows(probes, relation.search);
  // A list of a fixed size has items even where it is padding.
  const std::vector<int64_t> rows = matches.axes.RowOfEachItem();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (places[rows[i]] == above.padding()) matches.places[i] = side.padding();
  }
  matches.axes = Within(matches.axes, parent.axes, allocator_);
  return matches;
}

const SideTable& Joiner::SideOf(int relation) const {
  return tables_.sides()[tables_.relations()[relation].side];
}

Shaped Joiner::ColumnOf(int relation, int column) {
  return SideOf(relation).Take(
      column, matches_[relation],
      *conversions_[tables_.relations()[relation].side], allocator_);
}

tf::Tensor Joiner::Observed(int relation, tf::DataType dtype) {
  const Matches& matches = matches_[relation];
  const int64_t count = matches.axes.item_count();
  const int32_t no_match = SideOf(relation).no_match();
  return NumbersBy(dtype, count, allocator_, [&](auto* out) {
    using Out = std::remove_pointer_t<decltype(out)>;
    const Out no = Cast<Out>(0), yes = Cast<Out>(1);
    if (matches.ranges.empty()) {
      for (const int32_t place : matches.places)
        *out++ = place < no_match ? yes : no;
      return;
    }
    std::fill_n(out, count, no);
    for (const PlaceRange range : matches.ranges) {
      std::fill_n(out, range.size(), yes);
      out += matches.axes.sizes.back();
    }
  });
}

tf::Tensor Joiner::Ages(int relation, tf::DataType dtype) {
  const Matches& matches = matches_[relation];
  const Relation& history = tables_.relations()[relation];
  const SideTable& side = SideOf(relation);
  const int64_t count = matches.axes.item_count();
  return NumbersBy(dtype, count, allocator_, [&](auto* out) {
    using Out = std::remove_pointer_t<decltype(out)>;
    if constexpr (kIsFloat<Out>) {
      std::fill_n(out, count, Cast<Out>(0));
      for (size_t row = 0; row < matches.ranges.size(); ++row) {
        const PlaceRange range = matches.ranges[row];
        for (int32_t i = 0; i < range.size(); ++i) {
          out[row * history.search.size + i] =
              Cast<Out>(history.search.Age(matches.times[row],
                                           side.TimeAt(range.begin + i)) *
                        history.age_unit);
        }
      }
    } else {
      throw Error(Error::kInvalidArgument, "An Age must be a float.");
    }
  });
}

Shaped Joiner::RowsOf(const Piece& piece, tf::DataType dtype) {
  if (piece.kind == Piece::kObserved)
    return {{}, Observed(piece.relation, dtype)};
  if (piece.kind == Piece::kAge) return {{}, Ages(piece.relation, dtype)};
  return piece.relation == kOwnTable ? Shaped::Of((*own_)[piece.column])
                                     : ColumnOf(piece.relation, piece.column);
}

Shaped Joiner::Stacked(const Result& result) {
  tf::Tensor stack;
  for (const Piece& piece : result.pieces) {
    const Shaped rows = RowsOf(piece, result.dtype);
    const int64_t count = rows.values.dim_size(0), width = piece.places.size();
    if (&piece == &result.pieces[0]) {
      stack = Allocate(allocator_, result.dtype, {count, result.stack_width},
                       tables_.max_tensor_bytes());
    }
    Require(rows.values.dtype() == result.dtype && count == stack.dim_size(0) &&
                rows.values.NumElements() == count * width,
            "The pieces of a Stack do not fit it.");
    WithSize(tf::DataTypeSize(result.dtype), [&](auto bytes) {
      const char* from = static_cast<const char*>(rows.values.data());
      char* to = static_cast<char*>(stack.data());
      for (int64_t i = 0; i < count; ++i, to += result.stack_width * bytes) {
        for (const int64_t place : piece.places)
          std::memcpy(to + place * bytes, std::exchange(from, from + bytes),
                      bytes);
      }
    });
  }
  return {{}, stack};
}

tf::Tensor Joiner::Make(const Result& result, bool as_batch) {
  const Piece& first = result.pieces[0];
  if (result.is_tally) {
    tf::Tensor tally = first.relation == kOwnTable
                           ? (*own_)[first.column]
                           : RowsOf(first, result.dtype).values;
    Require(tally.dtype() == result.dtype, "A tally is a string.");
    return tally;
  }
  Shaped rows =
      result.stack_width ? Stacked(result) : RowsOf(first, result.dtype);
  Require(rows.values.dims() > 0, "The plan takes rows from a scalar.");
  if (first.relation != kOwnTable)
    rows = Arranged(std::move(rows), matches_[first.relation].axes, allocator_);
  Require(rows.values.dtype() == result.dtype &&
              rows.splits.size() == result.ragged_rank,
          "A joined tensor lacks the type of its plan.");
  return std::move(rows).Packed(as_batch);
}

}  // namespace tfdata_ext
