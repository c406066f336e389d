#include "kernels/core/table/row_selection.h"

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

// For each byte, the bits that are set in it and the lower ones. The first
// x86-64 processors have no instruction that counts them.
uint64_t RunningCounts(uint64_t word) {
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101;
}

int CountBits(uint64_t word) { return RunningCounts(word) >> 56; }

}  // namespace

RowSelection RowSelection::Range(int64_t first_row, int64_t count,
                                 int64_t total) {
  Require(count <= total - first_row, "The blocks have only ", total, " rows.");
  RowSelection selection;
  selection.first_row_ = first_row;
  selection.count_ = count;
  return selection;
}

RowSelection RowSelection::Listed(const int64_t* rows, int64_t count,
                                  int64_t total) {
  Require(std::all_of(rows, rows + count,
                      [&](int64_t row) { return 0 <= row && row < total; }),
          "row_map must hold rows below ", total, ".");
  RowSelection selection;
  selection.rows_ = rows;
  selection.count_ = count;
  selection.is_sorted_ = std::is_sorted(rows, rows + count);
  return selection;
}

RowSelection RowSelection::Flagged(int64_t first_row, const uint64_t* words,
                                   int64_t word_count, int64_t count,
                                   int64_t total) {
  RowSelection selection = Range(first_row, count, total);
  selection.words_ = words;
  selection.word_count_ = word_count;
  int64_t flagged = 0;
  for (int64_t i = 0; i < word_count; ++i) {
    if (i % kWordsPerGroup == 0) selection.group_starts_.push_back(flagged);
    flagged += CountBits(words[i]);
  }
  Require(flagged == count && selection.ItemsBefore(total) == count,
          "row_map must flag row_count rows below ", total, ".");
  return selection;
}

int64_t RowSelection::ItemsBefore(int64_t row) const {
  if (rows_) return std::lower_bound(rows_, rows_ + count_, row) - rows_;
  const int64_t bit = std::max<int64_t>(row - first_row_, 0), index = bit / 64;
  if (!words_) return std::min(bit, count_);
  if (index >= word_count_) return count_;
  int64_t items = group_starts_[index / kWordsPerGroup];
  for (int64_t i = index - index % kWordsPerGroup; i < index; ++i)
    items += CountBits(words_[i]);
  return items + CountBits(words_[index] & ~(~uint64_t{0} << bit % 64));
}

int64_t RowSelection::PlaceAmong(Span items, int64_t row) const {
  if (!rows_) return ItemsBefore(row) - items.begin;
  // With no branch, since a shuffle asks for rows at random.
  int64_t place = 0;
  for (int64_t left = items.size() + 1; left > 1; left -= left / 2)
    place += (rows_[items.begin + place + left / 2 - 1] < row) * (left / 2);
  return place;
}

std::vector<uint32_t> RowSelection::OffsetsWithin(Span rows) const {
  if (rows.size() > UINT32_MAX)
    throw Error(Error::kDataLoss, "it claims ", rows.size(), " rows");
  const Span items = {ItemsBefore(rows.begin), ItemsBefore(rows.end)};
  std::vector<uint32_t> offsets;
  if (items.size() == 0) return offsets;
  offsets.reserve(items.size());
  ForEachRun(items, [&](int64_t row, int64_t count) {
    while (count-- > 0) offsets.push_back(row++ - rows.begin);
  });
  return offsets;
}

int64_t RowSelection::BitOf(int64_t item) const {
  const int64_t group = FindInterval(group_starts_, item);
  int64_t index = group * kWordsPerGroup, before = item - group_starts_[group];
  uint64_t counts = RunningCounts(words_[index]);
  for (; before >= counts >> 56; counts = RunningCounts(words_[++index]))
    before -= counts >> 56;
  // The bytes that end before the bit, found without a branch.
  constexpr uint64_t kOnes = 0x0101010101010101, kHighBits = kOnes << 7;
  const int shift =
      ((((before * kOnes | kHighBits) - counts) & kHighBits) >> 7) * kOnes >>
      56 << 3;
  uint64_t rest = words_[index] >> shift;
  for (before -= counts << 8 >> shift & 0xff; before > 0; --before)
    rest &= rest - 1;
  return index * 64 + shift + __builtin_ctzll(rest);
}

}  // namespace tfdata_ext
