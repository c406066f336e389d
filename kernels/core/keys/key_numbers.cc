#include "kernels/core/keys/key_numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <ctime>

#include "kernels/core/base/number.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kGroup = StringIndex::kGroup;
constexpr int64_t kSecond = 1'000'000'000;
constexpr size_t kMaxShownBytes = 100;

using NumberBytes = std::array<char, sizeof(__int128)>;

// The size of a number's bytes tells which kind they are of.
std::string_view WholeBytes(__int128 value, NumberBytes* bytes) {
  std::memcpy(bytes->data(), &value, sizeof(value));
  return {bytes->data(), value == static_cast<int64_t>(value) ? sizeof(int64_t)
                                                              : sizeof(value)};
}

std::string_view RealBytes(double value, NumberBytes* bytes) {
  if (Fits<int64_t>(value)) return WholeBytes(int64_t(value), bytes);
  if (Fits<uint64_t>(value)) return WholeBytes(uint64_t(value), bytes);
  *bytes = {};
  std::memcpy(bytes->data(), &value, sizeof(value));
  return {bytes->data(), sizeof(value) + 1};
}

// The same for equal values.
std::string_view BytesOf(const KeyColumn& column, int64_t row,
                         NumberBytes* bytes) {
  switch (column.kind) {
    case KeyColumn::kSigned:
      return WholeBytes(__int128{Load<int64_t>(column.values, row)} *
                            std::max<int64_t>(column.tick, 1),
                        bytes);
    case KeyColumn::kUnsigned:
      return WholeBytes(Load<uint64_t>(column.values, row), bytes);
    case KeyColumn::kReal:
      return RealBytes(Load<double>(column.values, row), bytes);
    default:
      return static_cast<const std::string_view*>(column.values)[row];
  }
}

// Calls number(tokens, count, numbers) for groups of the keys with no null.
template <typename Number>
void ForEachGroup(const std::vector<KeyColumn>& key, int64_t rows,
                  int32_t* numbers, Number number) {
  NumberBytes bytes[kGroup];
  std::vector<std::string> joined(key.size() > 1 ? kGroup : 0);
  std::string_view tokens[kGroup];
  int64_t sources[kGroup];
  uint32_t found[kGroup];
  for (int64_t row = 0; row < rows;) {
    int64_t count = 0;
    for (; row < rows && count < kGroup; ++row) {
      numbers[row] = KeyNumbers::kNone;
      const auto is_null = [=](const KeyColumn& own) {
        return own.is_null[row];
      };
      if (std::any_of(key.begin(), key.end(), is_null)) continue;
      if (key.size() == 1) {
        tokens[count] = BytesOf(key[0], row, &bytes[count]);
      } else {
        std::string& token = joined[count];
        token.clear();
        for (const KeyColumn& column : key) {
          const std::string_view part = BytesOf(column, row, &bytes[count]);
          const uint32_t size = part.size();
          token.append(reinterpret_cast<const char*>(&size), sizeof(size));
          token.append(part);
        }
        tokens[count] = token;
      }
      sources[count++] = row;
    }
    number(tokens, count, found);
    for (int64_t i = 0; i < count; ++i) numbers[sources[i]] = found[i];
  }
}

template <typename Number>
std::string ShownNumber(Number value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof(text), value).ptr};
}

std::string ShownTime(int64_t ticks, int64_t tick) {
  const __int128 nanoseconds = __int128{ticks} * tick;
  const int64_t rest = (nanoseconds % kSecond + kSecond) % kSecond;
  const std::time_t seconds = (nanoseconds - rest) / kSecond;
  std::tm parts;
  if (!gmtime_r(&seconds, &parts)) return ShownNumber(ticks);
  char text[48];
  std::strftime(text, sizeof(text), tick > kSecond ? "%F" : "%F %T", &parts);
  return text + (rest ? "." + ShownNumber(kSecond + rest).substr(1) : "");
}

}  // namespace

std::string ShownValue(const KeyColumn& column, int64_t row) {
  if (column.is_null[row]) return "null";
  if (column.kind == KeyColumn::kText) {
    const std::string_view text = BytesOf(column, row, nullptr);
    return '"' + std::string(text.substr(0, kMaxShownBytes)) +
           (text.size() > kMaxShownBytes ? "...\"" : "\"");
  }
  if (column.kind == KeyColumn::kReal)
    return ShownNumber(Load<double>(column.values, row));
  if (column.kind == KeyColumn::kUnsigned)
    return ShownNumber(Load<uint64_t>(column.values, row));
  const int64_t value = Load<int64_t>(column.values, row);
  return column.tick ? ShownTime(value, column.tick) : ShownNumber(value);
}

void KeyNumbers::Add(const std::vector<KeyColumn>& key, int64_t rows,
                     int32_t* numbers) {
  ForEachGroup(key, rows, numbers, [&](auto* tokens, size_t count, auto* out) {
    tokens_.AddGroup(tokens, count, out);
  });
}

void KeyNumbers::Find(const std::vector<KeyColumn>& key, int64_t rows,
                      int32_t* numbers) const {
  ForEachGroup(key, rows, numbers, [&](auto* tokens, size_t count, auto* out) {
    tokens_.FindGroup(tokens, count, out);
  });
}

}  // namespace tfdata_ext
