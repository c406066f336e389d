#include "kernels/core/table/narrow_ids.h"

#include <algorithm>

#include "kernels/core/base/string_index.h"

namespace tfdata_ext {
namespace {

int BytesOfId(const Leaf& leaf) {
  if (leaf.dtype != DType::kInt64 || !leaf.dimensions.empty()) return 8;
  uint64_t greatest = kInt64Max;
  if (leaf.coding)
    greatest = leaf.coding->first_id() + leaf.coding->values->size() - 1;
  if (leaf.derivation) greatest = leaf.derivation->GreatestId();
  if (leaf.fill)
    greatest = std::max(greatest, Load<uint64_t>(leaf.fill->data()));
  return greatest >> 32 ? 8 : greatest >> 16 ? 4 : greatest >> 8 ? 2 : 1;
}

template <typename Visit>
void WithUnsigned(int bytes, Visit visit) {
  if (bytes == 1) return visit(uint8_t{});
  bytes == 2 ? visit(uint16_t{}) : visit(uint32_t{});
}

}  // namespace

bool NarrowIds::Takes(const Leaf* leaves, int count) {
  return std::all_of(leaves, leaves + count,
                     [](const Leaf& leaf) { return BytesOfId(leaf) < 8; });
}

int64_t NarrowIds::Add(int output, const std::vector<Leaf>& leaves,
                       int first_leaf, int leaf_count, int64_t offset) {
  for (int place = 0; place < leaf_count; ++place) {
    const int column = first_leaf + place, bytes = BytesOfId(leaves[column]);
    ids_.push_back(
        {{&leaves[column], column}, offset, bytes, output, place, leaf_count});
    offset += bytes;
  }
  return offset;
}

void NarrowIds::Pack(const std::vector<RowRun>& rows, Gather& gather, char* out,
                     int64_t row_bytes) const {
  std::vector<int64_t> wide;
  for (const Id& id : ids_) {
    gather.Measure(*id.source.leaf, id.source.column, rows);
    wide.resize(gather.shape()[0]);
    gather.Write(wide.data());
    WithUnsigned(id.bytes, [&, next = out + id.offset](auto narrow) mutable {
      for (const int64_t own : wide) {
        narrow = own;
        std::memcpy(next, &narrow, sizeof(narrow));
        next += row_bytes;
      }
    });
  }
}

void NarrowIds::Unpack(const char* const* rows, int64_t first, int64_t stop,
                       char* const* tensors) const {
  for (const Id& id : ids_) {
    int64_t* const out =
        reinterpret_cast<int64_t*>(tensors[id.output]) + id.place;
    WithUnsigned(
        id.bytes, [=, offset = id.offset, places = id.places](auto narrow) {
          for (int64_t row = first; row < stop; ++row)
            out[row * places] = Load<decltype(narrow)>(rows[row] + offset);
        });
  }
}

}  // namespace tfdata_ext
