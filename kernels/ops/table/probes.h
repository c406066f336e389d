#ifndef TFDATA_EXT_KERNELS_OPS_TABLE_PROBES_H_
#define TFDATA_EXT_KERNELS_OPS_TABLE_PROBES_H_

// A *probe* is the key, and any time, by which a row finds related rows.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/base/message.h"
#include "kernels/core/keys/key_numbers.h"
#include "kernels/ops/table/shaped.h"

namespace tfdata_ext {

// Which of a table's outputs hold the probes. From `first_output` on, each
// column of the key has its values and its null marks, and then the time has.
struct ProbePlan {
  explicit ProbePlan(const Message& message);

  int64_t output_count() const { return 2 * (names.size() + has_time); }
  // Throws unless its outputs are among so many.
  void CheckWithin(int64_t outputs) const;

  int64_t first_output;
  // A column with no name is not shown in messages.
  std::vector<std::string> names;
  std::vector<int64_t> ticks;
  bool has_time;
};

// The probes of some rows. Where a column holds lists, each item is one.
class Probes {
 public:
  // `output` gives the rows of one of the table's outputs.
  Probes(const ProbePlan& plan, const std::function<Shaped(int)>& output);

  const Axes& axes() const { return axes_; }
  int64_t count() const { return axes_.item_count(); }
  const std::vector<KeyColumn>& key() const { return key_; }
  // As a TimeSearch takes them.
  const std::vector<int64_t>& times() const { return times_; }

  // Gives a probe with a null time the number of no key.
  void DropTimeless(int32_t* key_numbers) const;
  // Such as `shop=3, item="pen"`.
  std::string ShownKey(int64_t probe) const;

 private:
  void SpreadOverLists();
  KeyColumn ColumnAt(int index);

  const ProbePlan& plan_;
  std::vector<Shaped> outputs_;
  Axes axes_;
  std::vector<std::vector<std::string_view>> texts_;
  std::vector<KeyColumn> key_;
  std::vector<int64_t> times_;
  const bool* lacks_time_ = nullptr;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_TABLE_PROBES_H_
