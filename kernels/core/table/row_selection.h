#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_ROW_SELECTION_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_ROW_SELECTION_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/core/order/span.h"

namespace tfdata_ext {

// Which of a table's rows are a dataset's items. It does not own its numbers.
class RowSelection {
 public:
  // Each throws unless it stands for `count` rows below `total`.
  static RowSelection Range(int64_t first_row, int64_t count, int64_t total);
  static RowSelection Listed(const int64_t* rows, int64_t count, int64_t total);
  // Bit i of the words stands for the row `first_row + i`.
  static RowSelection Flagged(int64_t first_row, const uint64_t* words,
                              int64_t word_count, int64_t count, int64_t total);

  int64_t count() const { return count_; }
  bool is_sorted() const { return is_sorted_; }

  int64_t RowOf(int64_t item) const {
    return rows_ ? rows_[item] : first_row_ + (words_ ? BitOf(item) : item);
  }
  // Only if sorted.
  int64_t ItemsBefore(int64_t row) const;
  // The same, for a row that lies among these items, and counted from them.
  int64_t PlaceAmong(Span items, int64_t row) const;
  // Likewise: the chosen ones of these rows, counted from the first of these.
  std::vector<uint32_t> OffsetsWithin(Span rows) const;

  // Calls visit(row, count) for each run of adjacent rows.
  template <typename Visit>
  void ForEachRun(Span items, Visit visit) const {
    int64_t row = RowOf(items.begin);
    if (items.size() == 1 || (!rows_ && !words_))
      return visit(row, items.size());
    int64_t count = 1;
    for (int64_t item = items.begin + 1; item < items.end; ++item, ++count) {
      const int64_t next = rows_ ? rows_[item] : FlaggedFrom(row + count);
      if (next == row + count) continue;
      visit(row, count);
      row = next;
      count = 0;
    }
    visit(row, count);
  }

 private:
  // A cache line.
  static constexpr int64_t kWordsPerGroup = 8;

  int64_t BitOf(int64_t item) const;
  int64_t FlaggedFrom(int64_t row) const {
    int64_t index = (row - first_row_) / 64;
    uint64_t word = words_[index] & ~uint64_t{0} << (row - first_row_) % 64;
    while (!word) word = words_[++index];
    return first_row_ + index * 64 + __builtin_ctzll(word);
  }

  int64_t count_ = 0;
  bool is_sorted_ = true;
  int64_t first_row_ = 0;
  const int64_t* rows_ = nullptr;
  const uint64_t* words_ = nullptr;
  int64_t word_count_ = 0;
  // By group of words, the bits that are set before it.
  std::vector<int64_t> group_starts_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_ROW_SELECTION_H_
