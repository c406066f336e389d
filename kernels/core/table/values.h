#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_VALUES_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_VALUES_H_

// Copies values out of a column, with fills and casts.

#include <cstdint>
#include <string>

#include "kernels/core/table/column.h"
#include "kernels/core/table/derivation.h"
#include "kernels/core/table/plan.h"

namespace tfdata_ext {

// Adjacent values of a node that ends a column, or nulls if there is no node.
// Where values are read as text, the node may be a dictionary of such a node.
struct ValueRun {
  const Node* node;
  int64_t start;
  int64_t count;
};

// A value that breaks the spec. It becomes an Error once its row is known.
struct ValueFault {
  static ValueFault Null(const Leaf& leaf);

  std::string problem;
  std::string advice;
};

// Writes the runs one after another, `stride` values apart, as `leaf.dtype`.
// A string is a std::string_view into the column or the leaf.
void WriteValues(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
                 void* out, int64_t stride);

// Likewise for what the leaf's derivation makes of these inputs. Returns where
// the next value goes.
void* WriteDerived(const Leaf& leaf, const Derivation::Inputs& inputs,
                   void* out, int64_t stride);

// The node's values, if a copy of them is all that WriteValues would make. A
// stored NaN is null, so it may need a fill.
inline const char* StoredAsWanted(const Leaf& leaf, const Node& node) {
  const bool is_float = WithType(
      leaf.dtype, [](auto value) { return kIsFloat<decltype(value)>; });
  const bool is_copy = node.kind == Node::kNumbers && node.type == leaf.dtype &&
                       !node.validity && node.scale == 1 && !leaf.marks_nulls &&
                       !leaf.coding && !leaf.scaling && !leaf.derivation &&
                       !(is_float && leaf.fill);
  return is_copy ? reinterpret_cast<const char*>(node.data) +
                       node.offset * SizeOf(node.type)
                 : nullptr;
}

// Writes `leaf.pad` `count` times.
void WritePadding(const Leaf& leaf, void* out, int64_t count);

// Asks for the memory that a later read of this item will need.
inline void Prefetch(const Node* node, int64_t index) {
  if (!node || node->kind == Node::kRunEnds || !node->data) return;
  const uintptr_t distance =
      uintptr_t(node->offset + index) * SizeOf(node->type);
  __builtin_prefetch(reinterpret_cast<const void*>(
      reinterpret_cast<uintptr_t>(node->data) + distance));
  // Or GCC finds that the loops around this have no effect, and removes them.
  asm volatile("");
}

// Likewise for a run of numbers, such as a row's tokens. The processor takes
// over on a longer one.
inline void Prefetch(const ValueRun& run) {
  if (!run.node || run.node->kind != Node::kNumbers) return;
  const int64_t per_line = 64 / SizeOf(run.node->type),
                count = std::min(run.count, 8 * per_line);
  for (int64_t i = 0; i < count; i += per_line)
    Prefetch(run.node, run.start + i);
  Prefetch(run.node, run.start + count - 1);
}

// How many items ahead of its reads a loop prefetches.
inline constexpr int kPrefetchDistance = 16;

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_VALUES_H_
