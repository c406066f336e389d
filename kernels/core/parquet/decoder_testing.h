#ifndef TFDATA_EXT_KERNELS_CORE_PARQUET_DECODER_TESTING_H_
#define TFDATA_EXT_KERNELS_CORE_PARQUET_DECODER_TESTING_H_

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/core/parquet/column_decoder.h"
#include "kernels/core/parquet/page_header.h"

namespace tfdata_ext::testing {

// Takes any bytes as a shape and pages, each part in a buffer of its own so
// that a sanitizer sees its ends. It reads them `step` rows at a time, and
// gives each slot's bytes, and "/" after each list. Damage ends it with "!".
inline std::string DecodedAs(std::string_view input, int64_t step) {
  const auto take = [&](size_t count) {
    return std::exchange(input, input.substr(std::min(count, input.size())))
        .substr(0, count);
  };
  const auto byte = [&] { return input.empty() ? 0 : uint8_t(take(1)[0]); };
  const int flags = byte(), sizes[] = {4, 8, ColumnShape::kStrings, 4};
  const bool is_list = flags & 8;
  const ColumnShape shape = {sizes[flags & 3], bool(flags & 4), is_list,
                             is_list && flags & 16};
  std::vector<std::vector<char>> parts;
  const auto part = [&] {
    const std::string_view bytes = take(byte());
    const auto& own = parts.emplace_back(bytes.begin(), bytes.end());
    return std::string_view(own.data(), own.size());
  };
  ColumnDecoder decoder(shape, [&]() -> std::optional<PageContents> {
    if (input.empty()) return std::nullopt;
    return PageContents{PageContents::Kind(byte() % 3), byte(), part(), part(),
                        part()};
  });

  std::string text;
  try {
    for (std::vector<char> values;; values = std::vector<char>()) {
      const DecodedRows rows = decoder.Read(step, [&](int64_t bytes) {
        values.resize(bytes);
        return values.data();
      });
      if (rows.rows == 0) return text;
      if (values.size() != rows.slots * shape.value_bytes)
        throw std::logic_error("The values do not fill their slots.");
      for (int64_t slot = 0, row = 1; slot <= rows.slots; ++slot) {
        for (; is_list && row <= rows.rows && rows.offsets[row] == slot; ++row)
          text += "/";
        if (slot == rows.slots) break;
        std::string_view value(&values[slot * shape.value_bytes],
                               shape.value_bytes);
        if (shape.value_bytes == ColumnShape::kStrings) {
          uint32_t view[4];
          std::memcpy(view, value.data(), sizeof(view));
          value = view[0] <= 12
                      ? value.substr(4, view[0])
                      : std::string_view(
                            rows.pages.at(view[2]).values.data() + view[3],
                            view[0]);
        }
        text += value;
      }
    }
  } catch (const Error&) {
    return text + "!";
  }
}

// The size of the pieces changes nothing, but for how much comes before damage.
inline void CheckAnyBytes(std::string_view input) {
  const std::string single = DecodedAs(input, 1), many = DecodedAs(input, 50);
  if (single != many && (many.empty() || many.back() != '!'))
    throw std::logic_error("The pieces differ.");
  try {
    PageHeader::Parse(input);
  } catch (const Error&) {
  }
}

}  // namespace tfdata_ext::testing

#endif  // TFDATA_EXT_KERNELS_CORE_PARQUET_DECODER_TESTING_H_
