#include "kernels/core/table/tally.h"

#include <algorithm>
#include <charconv>

#include "kernels/core/base/error.h"
#include "kernels/core/base/limits.h"
#include "kernels/core/table/keys.h"

namespace tfdata_ext {
namespace {

constexpr size_t kHeaderBytes = sizeof(int64_t) + sizeof(uint32_t);
// A dictionary with more entries for each row is not worth a counter for each.
constexpr int64_t kMaxEntriesPerRow = 8;
// As MAX_TEXT_BYTES in Python, which reports it.
constexpr size_t kMaxTextBytes = 1 << 30;
constexpr size_t kMaxGroupBytes = 1 << 20;

void Record(const Leaf& leaf, const Node& node, int64_t index, int64_t count,
            std::string* tally) {
  KeyRoom room;
  const auto text = KeyAt(leaf, node, index, &room);
  if (!text) return;
  const uint32_t size = text->size();
  Require(size == text->size(), "A value of a Category is over 4 GiB.");
  char header[kHeaderBytes];
  std::memcpy(header, &count, sizeof(count));
  std::memcpy(header + sizeof(count), &size, sizeof(size));
  tally->append(header, kHeaderBytes).append(*text);
}

bool ShareDictionary(const Node* first, const Node* second) {
  return second && second->kind == Node::kDictionary &&
         first->width == second->width && first[1].data == second[1].data &&
         first[1].offset == second[1].offset &&
         first[1].extra == second[1].extra &&
         first[1].validity == second[1].validity;
}

// Takes the runs from `first` on that have its dictionary. Returns their end.
const ValueRun* TallyEntries(const Leaf& leaf, const ValueRun* first,
                             const ValueRun* last, std::string* tally) {
  const ValueRun* end = first;
  int64_t rows = 0;
  while (end != last && ShareDictionary(first->node, end->node))
    rows += end++->count;
  const auto for_each_entry = [&](auto visit) {
    for (const ValueRun* run = first; run != end; ++run) {
      const Node node = *run->node;
      const int64_t start = node.offset + run->start, stop = start + run->count;
      for (int64_t i = start; i < stop; ++i) {
        if (IsPresent(node, i)) visit(EntryAt(node, i));
      }
    }
  };
  const Node& entries = first->node[1];
  const int64_t size = first->node->width;
  if (size / kMaxEntriesPerRow > rows) {
    for_each_entry(
        [&](int64_t entry) { Record(leaf, entries, entry, 1, tally); });
    return end;
  }
  std::vector<int64_t> counts(size);
  for_each_entry([&](int64_t entry) { ++counts[entry]; });
  for (int64_t entry = 0; entry < size; ++entry) {
    if (counts[entry]) Record(leaf, entries, entry, counts[entry], tally);
  }
  return end;
}

// These order most values, so that a sort seldom has to fetch their text.

uint64_t LeadOfText(std::string_view text) {
  char bytes[sizeof(uint64_t)] = {};
  text.copy(bytes, sizeof(bytes));
  return __builtin_bswap64(Load<uint64_t>(bytes));
}

double AsReal(std::string_view text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

uint64_t LeadOfNumber(std::string_view text) {
  int64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, fault] = std::from_chars(text.data(), end, value);
  if (stop != end || fault != std::errc()) {  // A fraction, or a larger one.
    const double real = AsReal(text);
    value = std::abs(real) < 0x1p63 ? int64_t(real)
            : real < 0              ? -kInt64Max - 1
                                    : kInt64Max;
  }
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}

size_t CommonPrefixSize(const StringIndex& values) {
  std::string_view prefix = values.size() ? values.token(0) : "";
  for (uint32_t id = 1; id < values.size() && !prefix.empty(); ++id) {
    const std::string_view text = values.token(id);
    const auto differs =
        std::mismatch(prefix.begin(), prefix.end(), text.begin(), text.end());
    prefix = prefix.substr(0, differs.first - prefix.begin());
  }
  return prefix.size();
}

}  // namespace

std::string Tally(const Leaf& leaf, const std::vector<ValueRun>& runs) {
  std::string tally;
  const ValueRun* const last = runs.data() + runs.size();
  for (const ValueRun* run = runs.data(); run != last;) {
    if (run->node && run->node->kind == Node::kDictionary) {
      run = TallyEntries(leaf, run, last, &tally);
      continue;
    }
    for (int64_t i = 0; run->node && i < run->count; ++i)
      Record(leaf, *run->node, run->start + i, 1, &tally);
    ++run;
  }
  return tally;
}

void ValueCounter::Add(std::string_view tally) {
  constexpr char kCut[] = "A tally is cut short.";
  std::string_view texts[StringIndex::kGroup];
  int64_t counts[StringIndex::kGroup];
  uint32_t ids[StringIndex::kGroup];
  while (!tally.empty() && values_.text_bytes() <= kMaxTextBytes) {
    // Once and for all, since doubling near the limit takes three times it.
    if (values_.text_bytes() > kMaxTextBytes / 8)
      values_.Reserve(0, kMaxTextBytes + kMaxTextBytes / 16);
    size_t group = 0;
    for (size_t bytes = 0; group < StringIndex::kGroup && !tally.empty() &&
                           bytes < kMaxGroupBytes;
         bytes += texts[group++].size()) {
      Require(tally.size() >= kHeaderBytes, kCut);
      counts[group] = Load<int64_t>(tally.data());
      const size_t size = Load<uint32_t>(tally.data() + sizeof(int64_t));
      tally.remove_prefix(kHeaderBytes);
      Require(tally.size() >= size, kCut);
      texts[group] = tally.substr(0, size);
      tally.remove_prefix(size);
    }
    values_.AddGroup(texts, group, ids);
    counts_.resize(values_.size());
    for (size_t i = 0; i < group; ++i) counts_[ids[i]] += counts[i];
  }
}

std::vector<uint32_t> ValueCounter::Ranked(int64_t min_count, int64_t max_size,
                                           bool as_numbers) const {
  struct Entry {
    int64_t count;
    uint64_t lead;
    uint32_t id;
  };
  const size_t skipped = as_numbers ? 0 : CommonPrefixSize(values_);
  std::vector<Entry> entries;
  entries.reserve(counts_.size());
  for (uint32_t id = 0; id < counts_.size(); ++id) {
    if (counts_[id] < min_count) continue;
    const std::string_view text = values_.token(id).substr(skipped);
    entries.push_back(
        {counts_[id], as_numbers ? LeadOfNumber(text) : LeadOfText(text), id});
  }
  const auto precedes = [&](const Entry& a, const Entry& b) {
    if (a.count != b.count) return a.count > b.count;
    if (a.lead != b.lead) return a.lead < b.lead;
    const auto first = values_.token(a.id), second = values_.token(b.id);
    if (as_numbers && AsReal(first) != AsReal(second))
      return AsReal(first) < AsReal(second);
    return as_numbers && first.size() != second.size()
               ? first.size() < second.size()
               : first < second;
  };
  std::vector<uint32_t> ids(std::min<uint64_t>(max_size, entries.size()));
  const auto stop = entries.begin() + ids.size();
  std::nth_element(entries.begin(), stop, entries.end(), precedes);
  std::sort(entries.begin(), stop, precedes);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = entries[i].id;
  return ids;
}

}  // namespace tfdata_ext
