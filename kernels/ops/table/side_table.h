#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_SIDE_TABLE_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_SIDE_TABLE_H_

// The table of a Lookup or the events of a History, in memory, by key and time.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/keys/encoded_rows.h"
#include "kernels/core/keys/key_numbers.h"
#include "kernels/core/keys/time_search.h"
#include "kernels/ops/table/probes.h"
#include "kernels/ops/table/table_scan.h"

namespace tfdata_ext {

// The places in a side table that a batch has found, one for each item.
struct Matches {
  Axes axes;
  // For a history, whose `places` are listed only if they are needed.
  std::vector<PlaceRange> ranges;
  std::vector<int64_t> times;
  std::vector<int32_t> places;
  // The first key with no match, if it is known.
  std::string missing_key;
};

class SideTable {
 public:
  // Takes a piece of the values: their places, and a way to convert an output.
  using Visit = std::function<void(const int32_t*, int64_t,
                                   const std::function<Shaped(int)>&)>;

  // From the message that `_related/sides.py` declares. Nothing is read yet.
  SideTable(const Message& message, const PlanTensors& tensors);

  int64_t rows_to_read() const;
  int64_t exported_bytes() const;
  bool has_time() const { return probe_plan_.has_time; }
  int64_t column_count() const { return columns_.size(); }
  // Null if only keys are read.
  const ConversionPlan* conversion() const;

  // In this order. Each adds to `rows_read`, and may be tried again.
  void LoadKeys(std::atomic<int64_t>* rows_read);
  void LoadValues(const Visit& visit, std::atomic<int64_t>* rows_read);

  // The two places after the last.
  int32_t no_match() const { return groups_.size(); }
  int32_t padding() const { return groups_.size() + 1; }
  int64_t TimeAt(int32_t place) const { return groups_.times[place]; }

  // `search` is for a table with times.
  Matches FindRows(const Probes& probes, const TimeSearch& search) const;
  Matches FindHistories(const Probes& probes, const TimeSearch& search) const;
  const std::vector<int32_t>& PlacesOf(Matches& matches) const;

  // A column's row for each item.
  Shaped Take(int index, Matches& matches, Conversion& conversion,
              tf::Allocator* allocator) const;

 private:
  struct Reading {
    Reading(const Message& message, const PlanTensors& tensors);

    const std::shared_ptr<SourceState> state;
    const TablePlan plan;
  };

  // Numbers of a fixed shape are encoded once. The others are *loose*: they
  // stay as they were decoded, and are converted for each batch. So do the rows
  // around a bad value, which is a fault only in a batch that has it.
  struct Column {
    // Only a Visit needs it.
    bool is_transient;
    std::optional<std::vector<int64_t>> row_shape;
    std::string padding;

    std::optional<EncodedRows> encoded;
    // By place, and empty if no row of an encoded column is.
    std::vector<bool> is_loose;
    // If a row with no match has no value: the leaf's label, and advice.
    std::optional<Error> null_fault;
  };

  void PrepareColumn(int index, Conversion& conversion);
  // Returns whether these rows have to be kept.
  bool Encode(int index, const ScannedRows& rows, const int32_t* places,
              Conversion& conversion);
  void PutEncoded(int index, const tf::Tensor& rows, const int32_t* places,
                  int64_t count);
  std::vector<int32_t> NumbersOf(const Probes& probes) const;
  void CheckMatched(const Column& column, const Matches& matches) const;
  RowRun LooseRow(int32_t place) const;
  tf::Tensor Convert(int index, const std::vector<RowRun>& rows,
                     Conversion& conversion, tf::Allocator* allocator) const;
  void TakeLooseAmongEncoded(int index, const std::vector<int32_t>& places,
                             Conversion& conversion, char* out) const;

  // Such as `tables["items"]`.
  const std::string name_;
  const ProbePlan probe_plan_;
  const Reading keys_;
  std::optional<Reading> values_;
  std::vector<Column> columns_;
  // One row, which is null in every column.
  Chunk null_row_;

  KeyNumbers key_numbers_;
  // Its `rows` are kept only if a row is loose.
  Groups groups_;
  // The runs that have loose rows, and the first row of each.
  std::vector<RowRun> kept_runs_;
  std::vector<int64_t> kept_firsts_;
  std::vector<std::shared_ptr<const void>> kept_owners_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_SIDE_TABLE_H_
