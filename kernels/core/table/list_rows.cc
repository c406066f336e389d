#include "kernels/core/table/list_rows.h"

#include <algorithm>
#include <functional>

#include "kernels/core/base/error.h"
#include "kernels/core/base/random.h"

namespace tfdata_ext {

ListRows::ListRows(const int64_t* starts, int64_t count, const int32_t* members,
                   int64_t rows)
    : starts_(starts), count_(count), members_(members) {
  const int64_t* const end = starts + count + 1;
  Require(count >= 0 && starts[0] == 0 && starts[count] == rows &&
              std::adjacent_find(starts, end, std::greater_equal()) == end,
          "The lists' starts must rise from 0 to ", rows, ".");
  const auto is_row = [&](int32_t row) { return 0 <= row && row < rows; };
  Require(!members || std::all_of(members, members + rows, is_row),
          "The lists' members must be rows below ", rows, ".");
}

int64_t ListRows::BegunBefore(int64_t place) const {
  return std::lower_bound(starts_, starts_ + count_, place) - starts_;
}

void ListRows::AppendRows(Span places, std::vector<Span>* rows) const {
  const auto append = [rows](Span run) {
    if (rows->empty() || rows->back().end != run.begin)
      return rows->push_back(run);
    rows->back().end = run.end;
  };
  if (!members_) return append(places);
  for (int64_t place = places.begin; place < places.end; ++place)
    append({members_[place], members_[place] + int64_t{1}});
}

// Floyd's method, whose time does not grow with the list.
void RowSampler::Draw(int64_t length, int64_t count, uint64_t key,
                      std::vector<int64_t>* offsets) {
  if (is_drawn_.size() < size_t(length)) is_drawn_.resize(length);
  offsets->resize(count);
  int64_t last = length - count;
  for (int64_t& offset : *offsets) {
    offset = Below(DeriveKey(key, last), last + 1);
    if (is_drawn_[offset]) offset = last;
    is_drawn_[offset] = true;
    ++last;
  }
  for (const int64_t offset : *offsets) is_drawn_[offset] = false;
  std::sort(offsets->begin(), offsets->end());
}

}  // namespace tfdata_ext
