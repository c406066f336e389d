#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_COLUMN_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_COLUMN_H_

// Validated Arrow data as plain views, which need no Arrow header.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/core/base/number.h"
#include "kernels/core/base/origin.h"

namespace tfdata_ext {

class Lendable;

// One array on the way from a table's column down to its values.
struct Node {
  enum Kind : uint8_t {
    // These have a child, which is the next node.
    kStruct,
    kFixedList,   // Of `width` items.
    kList,        // `data` is offsets of `type`.
    kListView,    // `data` is offsets and `extra` is sizes, both of `type`.
    kDictionary,  // `data` is indices of `type`, below `width`.
    kRunEnds,     // `data` is `width` ends of `type`.
    // These end a column.
    kNull,
    kValidityOnly,
    kBits,
    kNumbers,     // `data` is of `type`, to be multiplied by `scale`.
    kDecimals,    // Of `width` bytes, `first` bytes apart, over 10^`scale`.
    kSequence,    // `first` + index * `scale`, or as float64 `first`'s bits.
    kBytes,       // `data` is offsets of `type` into `extra`.
    kFixedBytes,  // Of `width` bytes, `scale` bytes apart.
    kByteViews,   // `data` is views, and `extra` an array of string_views.
  };

  bool has_child() const { return kind < kNull; }

  // Null if nothing is null.
  const uint8_t* validity = nullptr;
  const uint8_t* data = nullptr;
  // Added to an index before any buffer is read.
  int64_t offset = 0;
  int64_t scale = 1;
  Kind kind = kNull;
  DType type = DType::kInt64;
  const uint8_t* extra = nullptr;
  int64_t width = 0;
  int64_t first = 0;
  // For the entries of a dictionary under a Coding: 1 + the id of each, or 0
  // until it has been looked up. Threads share these.
  int64_t* ids = nullptr;
  // Set if a batch that wants `data` as it is may point into it.
  Lendable* lendable = nullptr;
  // What offsets may reach: the child's items, the bytes, or the views'
  // buffers.
  uint64_t limit = INT64_MAX;
};

inline bool Bit(const uint8_t* bits, int64_t index) {
  return bits[index >> 3] >> (index & 7) & 1;
}

[[noreturn]] void ThrowChangedData();

// Validation has found each offset in range, but a mapped file may have changed
// since. So whatever leads to an address is checked again as it is used.
inline void CheckRange(uint64_t begin, uint64_t size, uint64_t limit) {
  if (begin > limit || size > limit - begin) ThrowChangedData();
}

// An offset, size or dictionary index.
inline int64_t LoadIndex(const uint8_t* data, DType type, int64_t index) {
  switch (type) {
    case DType::kInt8:
    case DType::kUint8:
      return Load<uint8_t>(data, index);
    case DType::kInt16:
    case DType::kUint16:
      return Load<uint16_t>(data, index);
    case DType::kInt32:
      return Load<int32_t>(data, index);
    case DType::kUint32:
      return Load<uint32_t>(data, index);
    default:
      return Load<int64_t>(data, index);
  }
}

// The entry of a dictionary for item `index`, which includes the node's offset.
inline int64_t EntryAt(const Node& node, int64_t index) {
  const uint64_t entry = LoadIndex(node.data, node.type, index);
  if (entry >= uint64_t(node.width)) ThrowChangedData();
  return entry;
}

// Rows of a file, with a column for each leaf of the plan.
struct Chunk {
  int64_t RowInFile(int64_t row) const {
    return first_row + (offsets ? offsets[row] : row);
  }
  const Node* column(int leaf) const { return &nodes[column_starts[leaf]]; }

  std::vector<Node> nodes;
  std::vector<int> column_starts;
  // For messages.
  const std::string* file = nullptr;
  int64_t first_row = 0;
  int64_t rows = 0;
  // If set, its rows as a RowLayout packs them, and those leaves have no nodes.
  const char* packed = nullptr;
  // Whatever the nodes point into.
  std::vector<std::shared_ptr<const void>> owners;
  // Set if that may be a mapped file.
  std::shared_ptr<const Origin> origin;
  // How far each row is from `first_row`, unless they are adjacent.
  const uint32_t* offsets = nullptr;
  // The rows of the chunks before it in its Block.
  int64_t place = 0;
};

// What is read, or found damaged, as a whole: a row group or a record batch.
using Block = std::vector<Chunk>;

struct RowRun {
  const Chunk* chunk;
  int64_t start;
  int64_t count;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_COLUMN_H_
