#include "kernels/core/parquet/column_decoder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/core/base/error.h"
#include "kernels/core/base/number.h"

namespace tfdata_ext {
namespace {

// So many stay in the first cache, between unpacking and use.
constexpr int64_t kIndicesAtOnce = 1024;
// A view holds a string of up to this length itself.
constexpr uint32_t kInlineBytes = 12;

void Expect(bool condition, const char* damage) {
  if (!condition) throw Error(Error::kDataLoss, damage);
}

std::string_view TakeBytes(std::string_view& bytes, uint64_t count) {
  Expect(count <= bytes.size(), "a page has too few values");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

void AddTo(std::vector<Span>& spans, Span added) {
  if (!spans.empty() && spans.back().end == added.begin) {
    spans.back().end = added.end;
  } else {
    spans.push_back(added);
  }
}

constexpr int kRun = 16;
using Four = uint32_t __attribute__((vector_size(16)));

bool IsZero(Four four) {
  return (Load<uint64_t>(&four, 0) | Load<uint64_t>(&four, 1)) == 0;
}

bool CountsUp(const uint32_t* run) {
  if (run[kRun - 1] != run[0] + kRun - 1) return false;
  Four wanted = Four{0, 1, 2, 3} + run[0], differences = {};
  for (int i = 0; i < kRun; i += 4, wanted += 4)
    differences |= Load<Four>(run + i) ^ wanted;
  return IsZero(differences);
}

// Writers number values as they first meet them, so the indices of floats and
// other values that seldom repeat count up. Such a run is one copy. The other
// runs come afterwards, so that their cache misses overlap. `indices` is filled
// up with zeros to a whole run.
template <int kBytes>
void CopyEntries(const char* entries, int64_t entry_count,
                 const uint32_t* indices, int count, char* out) {
  // An index beyond it sets a sign bit, which is found without a branch.
  const uint32_t last = std::min<int64_t>(entry_count, INT32_MAX) - 1;
  Four signs = {};
  int others[kIndicesAtOnce / kRun], other_count = 0;
  const int whole = count / kRun * kRun;
  for (int i = 0; i < count; i += kRun) {
    if (i < whole && CountsUp(indices + i) &&
        indices[i] <= entry_count - kRun) {
      std::memcpy(out + i * kBytes, entries + size_t{indices[i]} * kBytes,
                  kRun * kBytes);
      continue;
    }
    if (i < whole) others[other_count++] = i;
    for (int j = 0; j < kRun; j += 4) {
      const Four four = Load<Four>(indices + i + j);
      signs |= four | (last - four);
    }
  }
  Expect(IsZero(signs >> 31), "an index is beyond its dictionary");
  const auto copy = [=](int64_t i) {
    std::memcpy(out + i * kBytes, entries + size_t{indices[i]} * kBytes,
                kBytes);
  };
  for (int other = 0; other < other_count; ++other) {
    const int64_t first = others[other];
#pragma GCC unroll 16
    for (int i = 0; i < kRun; ++i) copy(first + i);
  }
  for (int i = whole; i < count; ++i) copy(i);
}

}  // namespace

PageRows::PageRows(const PageContents& page, int max_repetition) {
  HybridReader levels(page.repetitions, WidthOf(max_repetition));
  for (int64_t done = 0; done < page.count;) {
    const auto [level, repeats] = levels.Peek();
    const int64_t taken = std::min(repeats, page.count - done);
    if (level == 0) count += taken;
    if (done == 0) begins_with_one = level == 0;
    levels.Pass(taken);
    done += taken;
  }
}

ColumnDecoder::ColumnDecoder(ColumnShape shape, Pages pages)
    : shape_(shape),
      pages_(std::move(pages)),
      max_definition_(shape.has_null_lists + shape.is_list +
                      shape.has_null_values) {}

DecodedRows ColumnDecoder::Read(int64_t rows, const Room& room) {
  result_ = {};
  room_ = room ? &room : nullptr;
  // A list may go on in the next page, so only the next row shows its end.
  while ((shape_.is_list || result_.rows < rows) &&
         (levels_left_ > 0 || NextPage())) {
    const auto [definition, defined] = definitions_.Peek();
    Expect(definition <= max_definition_, "a level is out of range");
    int64_t count = std::min(defined, levels_left_);
    bool has_slots = true;
    if (shape_.is_list) {
      const auto [repetition, repeated] = repetitions_.Peek();
      has_slots = definition > shape_.has_null_lists;
      if (repetition != 0) {
        Expect(repetition == 1 && has_slots && result_.rows > 0,
               "a list has an item out of place");
        count = std::min(count, repeated);
      } else if (result_.rows == rows) {
        break;
      } else {
        count = 1;
        if (room_) result_.offsets.push_back(result_.slots);
        if (room_ && definition < shape_.has_null_lists)
          AddTo(result_.null_lists, {result_.rows, result_.rows + 1});
        ++result_.rows;
      }
      repetitions_.Pass(count);
    } else {
      count = std::min(count, rows - result_.rows);
      result_.rows += count;
    }
    if (has_slots) AddSlots(definition == max_definition_, count);
    definitions_.Pass(count);
    levels_left_ -= count;
  }
  WritePending();
  if (shape_.is_list) {
    Expect(!room_ || result_.slots <= INT32_MAX, "its lists are too long");
    result_.offsets.push_back(result_.slots);
  }
  return std::move(result_);
}

bool ColumnDecoder::NextPage() {
  WritePending();
  while (std::optional<PageContents> page = pages_()) {
    if (page->kind == PageContents::kDictionary) SetDictionary(*page);
    if (page->kind == PageContents::kDictionary || page->count <= 0) continue;
    page_ = std::move(*page);
    levels_left_ = page_.count;
    if (shape_.is_list) repetitions_ = {page_.repetitions, 1};
    if (max_definition_)
      definitions_ = {page_.definitions, WidthOf(max_definition_)};
    plain_ = page_.values;
    if (page_.kind == PageContents::kIndices) {
      Expect(dictionary_.has_value(), "a column lacks its dictionary");
      // A page of nulls alone may have no bytes.
      indices_ = plain_.empty() ? HybridReader(plain_, 0)
                                : HybridReader(plain_.substr(1),
                                               static_cast<uint8_t>(plain_[0]));
    }
    return true;
  }
  return false;
}

void ColumnDecoder::SetDictionary(const PageContents& page) {
  const bool has_strings = shape_.value_bytes == ColumnShape::kStrings;
  const int least_bytes = has_strings ? sizeof(uint32_t) : shape_.value_bytes;
  Expect(!dictionary_, "a column has two dictionaries");
  Expect(uint64_t(page.count) <= page.values.size() / least_bytes,
         "a dictionary has too few entries");
  if (has_strings) {
    dictionary_views_.resize(page.count * ColumnShape::kStrings);
    std::string_view bytes = page.values;
    WriteViews(bytes, page, 0, dictionary_views_.data(), page.count);
  }
  dictionary_ = page;
}

void ColumnDecoder::AddSlots(bool are_present, int64_t count) {
  if (are_present) {
    pending_ += count;
  } else {
    WritePending();
    if (room_) {
      const Span nulls = {result_.slots, result_.slots + count};
      char* const values = (*room_)(nulls.end * shape_.value_bytes);
      std::memset(values + nulls.begin * shape_.value_bytes, 0,
                  count * shape_.value_bytes);
      AddTo(result_.null_slots, nulls);
    }
  }
  result_.slots += count;
}

void ColumnDecoder::WritePending() {
  const int64_t count = std::exchange(pending_, 0), size = shape_.value_bytes;
  if (count == 0) return;
  const bool is_plain = page_.kind == PageContents::kPlain,
             has_strings = size == ColumnShape::kStrings;
  // Before any room is made for a count that is damaged.
  Expect(!is_plain || count * (has_strings ? 4 : size) <= plain_.size(),
         "a page has too few values");
  char* const out =
      room_ ? (*room_)(result_.slots * size) + (result_.slots - count) * size
            : nullptr;
  std::vector<PageContents>& pages = result_.pages;
  if (!is_plain) {
    WriteEntries(out, count);
    if (has_strings) pages[0] = *dictionary_;
  } else if (has_strings) {
    if (out && pages.back().values.data() != page_.values.data())
      pages.push_back(page_);
    WriteViews(plain_, page_, pages.size() - 1, out, count);
  } else {
    const std::string_view bytes = TakeBytes(plain_, count * size);
    if (out) std::memcpy(out, bytes.data(), bytes.size());
  }
}

void ColumnDecoder::WriteEntries(char* out, int64_t count) {
  if (!out) return indices_.Read(nullptr, count);
  const int size = shape_.value_bytes;
  const char* const entries = size == ColumnShape::kStrings
                                  ? dictionary_views_.data()
                                  : dictionary_->values.data();
  const auto copy = size == 4   ? CopyEntries<4>
                    : size == 8 ? CopyEntries<8>
                                : CopyEntries<ColumnShape::kStrings>;
  uint32_t indices[kIndicesAtOnce + kRun];
  for (int64_t taken; count > 0; count -= taken, out += taken * size) {
    taken = std::min(count, kIndicesAtOnce);
    indices_.Read(indices, taken);
    std::fill_n(indices + taken, kRun, 0);
    copy(entries, dictionary_->count, indices, taken, out);
  }
}

void ColumnDecoder::WriteViews(std::string_view& bytes,
                               const PageContents& page, int32_t number,
                               char* out, int64_t count) const {
  for (int64_t i = 0; i < count; ++i) {
    uint32_t view[4] = {};
    std::memcpy(view, TakeBytes(bytes, sizeof(view[0])).data(),
                sizeof(view[0]));
    const std::string_view text = TakeBytes(bytes, view[0]);
    if (!out) continue;
    const bool is_inline = text.size() <= kInlineBytes;
    std::memcpy(&view[1], text.data(),
                is_inline ? text.size() : sizeof(view[1]));
    if (!is_inline) {
      view[2] = number;
      view[3] = text.data() - page.values.data();
    }
    std::memcpy(out + i * sizeof(view), view, sizeof(view));
  }
}

}  // namespace tfdata_ext
