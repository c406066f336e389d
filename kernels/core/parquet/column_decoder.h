#ifndef TFDATA_EXT_KERNELS_CORE_PARQUET_COLUMN_DECODER_H_
#define TFDATA_EXT_KERNELS_CORE_PARQUET_COLUMN_DECODER_H_

// Decodes the heavy kinds of Parquet column faster than libparquet: numbers,
// lists of numbers, and long strings, from plain and dictionary pages. It takes
// levels by whole runs, and leaves strings in their pages.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/core/order/span.h"
#include "kernels/core/parquet/hybrid_reader.h"

namespace tfdata_ext {

// Decompressed.
struct PageContents {
  enum Kind { kPlain, kIndices, kDictionary };

  Kind kind = kPlain;
  // Nulls and empty lists count.
  int64_t count = 0;
  std::string_view repetitions, definitions, values;
  // Only for a dictionary, and for strings. Other pages need last only until
  // the next is asked for.
  std::shared_ptr<const void> owner;
};

// The rows that begin in a page of lists.
struct PageRows {
  PageRows(const PageContents& page, int max_repetition);

  int64_t count = 0;
  bool begins_with_one = false;
};

struct ColumnShape {
  // Strings become Arrow's views, of 16 bytes.
  static constexpr int kStrings = 16;

  // 4, 8 or kStrings.
  int value_bytes;
  bool has_null_values;
  bool is_list;
  bool has_null_lists;
};

struct DecodedRows {
  int64_t rows = 0;
  // The places for values, null ones too.
  int64_t slots = 0;
  // Of lists.
  std::vector<int32_t> offsets;
  std::vector<Span> null_lists, null_slots;
  // What views refer to, by number. The first is any dictionary that is used.
  std::vector<PageContents> pages = {{}};
};

// Throws kDataLoss for pages that contradict themselves.
class ColumnDecoder {
 public:
  // Nothing at the end.
  using Pages = std::function<std::optional<PageContents>()>;
  // Gives room for so many bytes of values, and keeps those written so far.
  using Room = std::function<char*(int64_t)>;

  ColumnDecoder(ColumnShape shape, Pages pages);

  // Fewer at the end. Without `room`, it passes over the rows.
  DecodedRows Read(int64_t rows, const Room& room);

 private:
  bool NextPage();
  void SetDictionary(const PageContents& page);
  void AddSlots(bool are_present, int64_t count);
  void WritePending();
  void WriteEntries(char* out, int64_t count);
  // Of `bytes`, which lie in the page with this number.
  void WriteViews(std::string_view& bytes, const PageContents& page,
                  int32_t number, char* out, int64_t count) const;

  const ColumnShape shape_;
  const Pages pages_;
  const uint32_t max_definition_;

  PageContents page_;
  int64_t levels_left_ = 0;
  HybridReader repetitions_, definitions_, indices_;
  std::string_view plain_;

  std::optional<PageContents> dictionary_;
  std::vector<char> dictionary_views_;

  // Of the call in progress. The pending values are its last slots.
  DecodedRows result_;
  const Room* room_ = nullptr;
  int64_t pending_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_PARQUET_COLUMN_DECODER_H_
