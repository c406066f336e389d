#include "kernels/core/table/row_layout.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/core/base/with_size.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace tfdata_ext {
namespace {

// Rows are packed a tile at a time, which stays in the cache for all leaves.
constexpr int64_t kTileBytes = 24 << 10;
constexpr int64_t kMinTileRows = 64;
// A tile of wide rows has too little of each column for the processor to see it
// coming.
constexpr size_t kColumnsAhead = 12;

// While one tile of rows is unpacked, the next is fetched.
constexpr int64_t kUnpackedRows = 32;

// Turns four runs of four 4-byte values from rows into columns, or back.
template <typename From, typename To>
void Transpose(From from, To to) {
#ifdef __SSE2__
  const auto load = [&](int i) {
    return _mm_loadu_ps(reinterpret_cast<const float*>(from(i)));
  };
  __m128 a = load(0), b = load(1), c = load(2), d = load(3);
  _MM_TRANSPOSE4_PS(a, b, c, d);
  const auto store = [&](int i, __m128 values) {
    _mm_storeu_ps(reinterpret_cast<float*>(to(i)), values);
  };
  store(0, a), store(1, b), store(2, c), store(3, d);
#else
  for (int i = 0; i < 16; ++i)
    std::memcpy(to(i / 4) + i % 4 * 4, from(i % 4) + i / 4 * 4, 4);
#endif
}

}  // namespace

RowLayout::RowLayout(const std::vector<Leaf>& leaves,
                     const std::vector<Output>& outputs)
    : leaves_(leaves),
      fields_(outputs.size()),
      offsets_(leaves.size(), -1),
      is_covered_(leaves.size()) {
  // The widest first, so that each is aligned.
  int alignment = 1;
  for (const int size : {8, 4, 2, 1}) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [first, count] = outputs[i];
      if (count == 0) continue;
      const Leaf& leaf = leaves[first];
      if (!leaf.dimensions.empty() || NarrowIds::Takes(&leaf, count) ||
          leaf.dtype == DType::kString || SizeOf(leaf.dtype) != size)
        continue;
      alignment = std::max(alignment, size);
      fields_[i] = {row_bytes_, count * size};
      packed_outputs_.push_back(i);
      for (int own = first; own < first + count; ++own, row_bytes_ += size) {
        offsets_[own] = row_bytes_;
        packed_leaves_.push_back(own);
      }
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto [first, count] = outputs[i];
    if (count > 0 && NarrowIds::Takes(&leaves[first], count)) {
      const int64_t end = ids_.Add(i, leaves, first, count, row_bytes_);
      fields_[i] = {row_bytes_, end - row_bytes_};
      row_bytes_ = end;
    }
    for (int own = first; own < first + count && HasOutput(i); ++own) {
      is_covered_[own] = true;
      for (const Leaf::Operand& operand : leaves[own].operands)
        is_covered_[operand.column] = true;
    }
  }
  has_all_ = !std::count(is_covered_.begin(), is_covered_.end(), false);
  row_bytes_ = DivideRoundingUp(row_bytes_, alignment) * alignment;
}

void RowLayout::Pack(const std::vector<RowRun>& rows, Gather& gather,
                     char* out) const {
  const int64_t tile_rows =
      std::max(kTileBytes / row_bytes_, kMinTileRows) / 4 * 4;
  std::vector<RowRun> tile;
  std::vector<int64_t> starts;
  int64_t count = 0;
  std::vector<Source> sources;
  const Chunk* of_sources = nullptr;
  const auto write = [&] {
    if (std::exchange(of_sources, tile[0].chunk) != tile[0].chunk)
      ListSources(*of_sources, &sources);
    starts.clear();
    for (size_t i = 0; tile.size() > 1 && i < tile.size(); ++i) {
      for (int64_t row = 0; row < tile[i].count; ++row)
        starts.push_back(tile[i].start + row);
    }
    PackTile(tile, starts, sources, gather, out);
    out += std::exchange(count, 0) * row_bytes_;
    tile.clear();
  };
  for (RowRun run : rows) {
    while (run.count > 0) {
      if (count == tile_rows || (count > 0 && tile[0].chunk != run.chunk))
        write();
      const int64_t taken = std::min(run.count, tile_rows - count);
      tile.emplace_back() = {run.chunk, run.start, taken};
      run.start += taken;
      run.count -= taken;
      count += taken;
    }
  }
  if (count > 0) write();
}

void RowLayout::ListSources(const Chunk& chunk,
                            std::vector<Source>* sources) const {
  sources->clear();
  for (const int leaf : packed_leaves_) {
    sources->push_back({StoredAsWanted(leaves_[leaf], *chunk.column(leaf)),
                        SizeOf(leaves_[leaf].dtype)});
  }
}

void RowLayout::PackTile(const std::vector<RowRun>& rows,
                         const std::vector<int64_t>& starts,
                         const std::vector<Source>& sources, Gather& gather,
                         char* out) const {
  const RowRun run = rows[0];
  const int64_t row_bytes = row_bytes_;
  const auto four_bytes_at = [&](size_t place) -> const char* {
    return place < sources.size() && sources[place].values &&
                   sources[place].size == 4
               ? sources[place].values + run.start * 4
               : nullptr;
  };
  for (size_t place = 0; place < sources.size(); ++place) {
    const int leaf = packed_leaves_[place];
    const auto [values, size] = sources[place];
    char* const field = out + offsets_[leaf];
    std::array<const char*, 4> four = {}, coming = {};
    for (int i = 0; i < 4 && starts.empty() && run.count % 4 == 0; ++i) {
      four[i] = four_bytes_at(place + i);
      coming[i] = four_bytes_at(place + i + kColumnsAhead);
      if (!coming[i]) coming[i] = four[i];
    }
    if (four[0] && four[1] && four[2] && four[3]) {
      for (int64_t row = 0; row < run.count; row += 4) {
        __builtin_prefetch(coming[row / 4 % 4] + row * 4);
        Transpose([&](int i) { return four[i] + row * 4; },
                  [&](int i) { return field + (row + i) * row_bytes; });
      }
      place += 3;
    } else if (values && !starts.empty()) {
      WithSize(size, [&, values = values](auto bytes) {
        char* next = field;
        for (const int64_t start : starts)
          std::memcpy(std::exchange(next, next + row_bytes),
                      values + start * bytes, bytes);
      });
    } else {
      gather.Measure(leaves_[leaf], leaf, rows);
      gather.Write(field, row_bytes / size);
    }
  }
  ids_.Pack(rows, gather, out, row_bytes);
}

void RowLayout::Unpack(const char* const* rows, int64_t count,
                       char* const* tensors) const {
  const size_t outputs = packed_outputs_.size();
  const auto is_four_bytes = [&](size_t place) {
    return place < outputs && fields_[packed_outputs_[place]].bytes == 4;
  };
  int64_t fetched = 0;
  const auto fetch_up_to = [&](int64_t row) {
    for (; fetched < std::min(row, count); ++fetched) {
      __builtin_prefetch(rows[fetched]);
      __builtin_prefetch(rows[fetched] + row_bytes_ - 1);
    }
  };
  for (int64_t first = 0; first < count; first += kUnpackedRows) {
    const int64_t stop = std::min(first + kUnpackedRows, count);
    for (size_t place = 0; place < outputs; ++place) {
      // A few at a time, since the processor drops what it has no room for.
      fetch_up_to(stop +
                  DivideRoundingUp(kUnpackedRows * (place + 1), outputs));
      const int* const output = &packed_outputs_[place];
      const Field field = fields_[*output];
      if (stop % 4 == 0 && is_four_bytes(place) && is_four_bytes(place + 1) &&
          is_four_bytes(place + 2) && is_four_bytes(place + 3)) {
        const std::array<char*, 4> four = {
            tensors[output[0]], tensors[output[1]], tensors[output[2]],
            tensors[output[3]]};
        for (int64_t row = first; row < stop; row += 4) {
          Transpose([&](int i) { return rows[row + i] + field.offset; },
                    [&](int i) { return four[i] + row * 4; });
        }
        place += 3;
        continue;
      }
      WithSize(field.bytes, [&, out = tensors[*output]](auto bytes) {
        for (int64_t row = first; row < stop; ++row)
          std::memcpy(out + row * bytes, rows[row] + field.offset, bytes);
      });
    }
    fetch_up_to(stop + kUnpackedRows);
    ids_.Unpack(rows, first, stop, tensors);
  }
}

}  // namespace tfdata_ext
