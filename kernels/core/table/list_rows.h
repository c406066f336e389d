#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_LIST_ROWS_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_LIST_ROWS_H_

// A *list* is an item that is made of several of a table's chosen rows.

#include <cstdint>
#include <vector>

#include "kernels/core/order/span.h"

namespace tfdata_ext {

// Which chosen rows each list has. A *place* counts the rows of all lists, one
// list after another. It does not own its numbers.
class ListRows {
 public:
  // `starts` has the first place of each of `count` lists, and then `rows`.
  // `members` has the chosen row at each place, and is null if that is the
  // place itself. Throws unless they fit.
  ListRows(const int64_t* starts, int64_t count, const int32_t* members,
           int64_t rows);

  int64_t count() const { return count_; }
  bool is_adjacent() const { return !members_; }
  int64_t StartOf(int64_t list) const { return starts_[list]; }
  Span PlacesOf(Span lists) const {
    return {starts_[lists.begin], starts_[lists.end]};
  }
  // How many lists have begun, and how many have ended, before this place.
  int64_t BegunBefore(int64_t place) const;
  int64_t EndedBefore(int64_t place) const {
    return FindInterval(starts_, count_ + 1, place);
  }

  // Appends the chosen rows at these places, as few runs.
  void AppendRows(Span places, std::vector<Span>* rows) const;

 private:
  const int64_t* starts_;
  int64_t count_;
  const int32_t* members_;
};

// Draws rows of a list. Stored checkpoints depend on what it draws.
class RowSampler {
 public:
  // Sets `offsets` to `count` of the numbers below `length`, rising. Each such
  // set is as likely as any other.
  void Draw(int64_t length, int64_t count, uint64_t key,
            std::vector<int64_t>* offsets);

 private:
  // All false between draws.
  std::vector<bool> is_drawn_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_LIST_ROWS_H_
