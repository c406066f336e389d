#include "kernels/core/table/row_layout.h"

#include <algorithm>
#include <cstring>

namespace tfdata_ext {
namespace {

// Rows are packed a tile at a time, which stays in the cache for all leaves.
constexpr int64_t kTileBytes = 24 << 10;
constexpr int64_t kMinTileRows = 64;

template <size_t kBytes>
void CopyFields(const char* const* rows, int64_t count, int64_t offset,
                char* out) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(out + i * kBytes, rows[i] + offset, kBytes);
}

}  // namespace

RowLayout::RowLayout(const std::vector<Leaf>& leaves,
                     const std::vector<Output>& outputs)
    : leaves_(leaves), fields_(outputs.size()), offsets_(leaves.size(), -1) {
  // The widest first, so that each is aligned.
  int alignment = 1;
  for (const int size : {8, 4, 2, 1}) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [first, count] = outputs[i];
      const Leaf& leaf = leaves[first];
      if (!leaf.dimensions.empty() || leaf.dtype == DType::kString ||
          SizeOf(leaf.dtype) != size)
        continue;
      alignment = std::max(alignment, size);
      fields_[i] = {row_bytes_, count * size};
      for (int own = first; own < first + count; ++own, row_bytes_ += size)
        offsets_[own] = row_bytes_;
    }
  }
  row_bytes_ = DivideRoundingUp(row_bytes_, alignment) * alignment;
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (HasLeaf(leaf)) packed_leaves_.push_back(leaf);
  }
}

void RowLayout::Pack(const std::vector<RowRun>& rows, Gather& gather,
                     char* out) const {
  const int64_t tile_rows = std::max(kTileBytes / row_bytes_, kMinTileRows);
  std::vector<RowRun> tile;
  int64_t room = tile_rows;
  const auto write = [&] {
    for (const int leaf : packed_leaves_) {
      gather.Measure(leaves_[leaf], leaf, tile);
      gather.Write(out + offsets_[leaf],
                   row_bytes_ / SizeOf(leaves_[leaf].dtype));
    }
    out += tile_rows * row_bytes_ - room * row_bytes_;
    tile.clear();
    room = tile_rows;
  };
  for (RowRun run : rows) {
    while (run.count > 0) {
      const int64_t count = std::min(run.count, room);
      tile.push_back({run.chunk, run.start, count});
      run.start += count;
      run.count -= count;
      if ((room -= count) == 0) write();
    }
  }
  if (!tile.empty()) write();
}

void RowLayout::Unpack(int output, const char* const* rows, int64_t count,
                       void* out) const {
  const auto [offset, bytes] = fields_[output];
  char* const target = static_cast<char*>(out);
  switch (bytes) {
    case 1:
      return CopyFields<1>(rows, count, offset, target);
    case 2:
      return CopyFields<2>(rows, count, offset, target);
    case 4:
      return CopyFields<4>(rows, count, offset, target);
    case 8:
      return CopyFields<8>(rows, count, offset, target);
  }
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + i * bytes, rows[i] + offset, bytes);
}

}  // namespace tfdata_ext
