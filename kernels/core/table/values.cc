#include "kernels/core/table/values.h"

#include <charconv>
#include <string_view>
#include <utility>

#include "kernels/core/base/reals.h"
#include "kernels/core/table/decimal.h"
#include "kernels/core/table/ids.h"
#include "kernels/core/table/texts.h"

namespace tfdata_ext {
namespace {

// As fills, these give a Derivation its nulls.
const auto& kNullText = *new std::string;
const auto& kNullBytes = *new std::string(
    reinterpret_cast<const char*>(&kNullInteger), sizeof(kNullInteger));
const auto& kZeroBytes = *new std::string(sizeof(int64_t), '\0');

template <typename T>
T ValueFromBytes(const std::string& bytes) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return &bytes == &kNullText ? T() : T(bytes);
  } else {
    return Load<T>(bytes.data());
  }
}

ValueFault InexactFault(const Leaf& leaf, const std::string& value) {
  return {"has the value " + value + ", which is no exact " +
              NameOf(leaf.dtype) + ",",
          "Pass Column(\"" + leaf.label +
              "\", dtype=...) with a type that holds it."};
}

template <typename In>
[[noreturn]] void ThrowInexact(const Leaf& leaf, In value) {
  char text[32];
  throw InexactFault(
      leaf,
      std::string(text, std::to_chars(text, text + sizeof(text), +value).ptr));
}

// Calls `visit` with a function that reads the node's numbers.
template <typename Visit>
void WithNumberReader(const Node& node, Visit visit) {
  WithType(node.type, [&, data = node.data](auto stored) {
    using Stored = decltype(stored);
    if constexpr (std::is_same_v<Stored, Float16>) {
      visit(
          [=](int64_t i) { return static_cast<float>(Load<Stored>(data, i)); });
    } else if constexpr (std::is_arithmetic_v<Stored> &&
                         !std::is_same_v<Stored, bool>) {
      visit([=](int64_t i) { return Load<Stored>(data, i); });
    }
  });
}

template <typename Out>
class Writer {
 public:
  // `dtype` is that of Out, and `fill` may be null.
  Writer(const Leaf& leaf, DType dtype, const std::string* fill, Out* out,
         int64_t stride)
      : leaf_(leaf), dtype_(dtype), fill_(fill), out_(out), stride_(stride) {}

  void Write(const ValueRun* runs, int64_t count) {
    // Stored values that are already what the tensor holds. A stored NaN is
    // null, so it may need a fill.
    const bool may_copy = !std::is_same_v<Out, bool> &&
                          !(kIsFloat<Out> && fill_) && !leaf_.marks_nulls;
    const DType dtype = dtype_;
    const int64_t stride = stride_;
    Out* out = out_;
    for (int64_t i = 0; i < count; ++i) {
      if (i + kPrefetchDistance < count) {
        Prefetch(runs[i + kPrefetchDistance].node,
                 runs[i + kPrefetchDistance].start);
      }
      const auto [node, start, size] = runs[i];
      if (may_copy && node && node->kind == Node::kNumbers &&
          node->type == dtype && !node->validity && node->scale == 1) {
        const uint8_t* values =
            node->data + (node->offset + start) * sizeof(Out);
        if (size == 1) {
          *out = Load<Out>(values);
        } else if (stride == 1) {
          std::memcpy(static_cast<void*>(out), values, size * sizeof(Out));
        } else {
          for (int64_t j = 0; j < size; ++j)
            out[j * stride] = Load<Out>(values, j);
        }
      } else {
        out_ = out;
        WriteRun(runs[i]);
      }
      out += size * stride;
    }
  }

 private:
  Out Null() const {
    if constexpr (!std::is_same_v<Out, std::string_view>) {
      if (leaf_.marks_nulls) return Cast<Out>(1);
    }
    if (fill_) return ValueFromBytes<Out>(*fill_);
    if constexpr (kIsFloat<Out>)
      return Cast<Out>(std::numeric_limits<double>::quiet_NaN());
    throw ValueFault::Null(leaf_);
  }

  // Writes `read(index)` for each value that is not null.
  template <typename Read>
  void Each(const ValueRun& run, Read read) {
    const uint8_t* const validity = run.node->validity;
    const int64_t first = run.node->offset + run.start, count = run.count,
                  stride = stride_;
    Out* const out = out_;
    if (validity) {
      for (int64_t i = 0; i < count; ++i) {
        out[i * stride] = Bit(validity, first + i) ? read(first + i) : Null();
      }
    } else if (stride == 1) {  // Apart, so that it is vectorised.
      for (int64_t i = 0; i < count; ++i) out[i] = read(first + i);
    } else {
      for (int64_t i = 0; i < count; ++i) out[i * stride] = read(first + i);
    }
  }

  // A word of flags at a time, since a branch for each would be mispredicted.
  void PutAtNulls(const uint8_t* validity, int64_t first, int64_t count,
                  Out null) {
    for (int64_t done = 0; done < count;) {
      const int64_t bit = first + done;
      const int64_t size = std::min<int64_t>(count - done, 56);
      const int64_t bytes = ((bit & 7) + size + 7) >> 3;
      uint64_t word = 0;
      for (int64_t i = 0; i < bytes; ++i)
        word |= uint64_t{validity[(bit >> 3) + i]} << 8 * i;
      uint64_t nulls = ~word >> (bit & 7) & ((uint64_t{1} << size) - 1);
      for (; nulls; nulls &= nulls - 1)
        out_[(done + __builtin_ctzll(nulls)) * stride_] = null;
      done += size;
    }
  }

  template <typename Read>
  void EachNumber(const ValueRun& run, Read read) {
    using In = decltype(read(0));
    if constexpr (std::is_floating_point_v<In> && kIsFloat<Out>) {
      const Out null = Null();
      Node all = *run.node;
      const uint8_t* const validity = std::exchange(all.validity, nullptr);
      Each({&all, run.start, run.count}, [=](int64_t i) {
        const In value = read(i);
        const Out cast = Cast<Out>(value);
        return std::isnan(value) ? null : cast;
      });
      if (validity)
        PutAtNulls(validity, all.offset + run.start, run.count, null);
    } else {
      Each(run, [=](int64_t i) {
        const In value = read(i);
        if (value != value) return Null();
        if (!Fits<Out>(value)) ThrowInexact(leaf_, value);
        return Cast<Out>(value);
      });
    }
  }

  void WriteRun(const ValueRun& run) {
    if (!run.node) {
      const Out null = Null();
      for (int64_t i = 0; i < run.count; ++i) out_[i * stride_] = null;
    } else if constexpr (std::is_same_v<Out, std::string_view>) {
      WriteStrings(run, *run.node);
    } else if (leaf_.marks_nulls) {
      MarkNulls(run, *run.node);
    } else {
      WriteNumbers(run, *run.node);
    }
  }

  void MarkNulls(const ValueRun& run, const Node& node) {
    if (node.kind != Node::kNumbers)
      return Each(run, [](int64_t) { return Cast<Out>(0); });
    WithNumberReader(node, [&](auto read) {
      Each(run, [=](int64_t i) { return Cast<Out>(read(i) != read(i)); });
    });
  }

  void WriteNumbers(const ValueRun& run, const Node& node) {
    if (node.kind == Node::kBits) {
      EachNumber(run, [&](int64_t i) -> uint8_t { return Bit(node.data, i); });
    } else if (node.kind == Node::kSequence && node.type == DType::kFloat64) {
      EachNumber(run, [&](int64_t) { return Load<double>(&node.first); });
    } else if (node.kind == Node::kSequence) {
      EachNumber(run, [&](int64_t i) -> int64_t {
        return node.first + uint64_t(i) * node.scale;
      });
    } else if (node.kind == Node::kDecimals) {
      Each(run, [&](int64_t i) {
        return FromDecimal(
            {node.data + i * node.first, int(node.width), int(node.scale)});
      });
    } else if (node.scale != 1) {
      EachNumber(run, [&](int64_t i) { return ScaledTime(node, i); });
    } else {
      WithNumberReader(node, [&](auto read) { EachNumber(run, read); });
    }
  }

  Out FromDecimal(const Decimal& decimal) const {
    if constexpr (kIsFloat<Out>) {
      return Cast<Out>(decimal.ToDouble());
    } else {
      const auto value = decimal.ToInteger();
      if (!value || !Fits<Out>(*value))
        throw InexactFault(leaf_, decimal.ToString());
      return Cast<Out>(*value);
    }
  }

  static int64_t ScaledTime(const Node& node, int64_t index) {
    const int64_t stored = LoadIndex(node.data, node.type, index);
    if (node.scale < -1) return -(stored / node.scale);
    int64_t scaled;
    if (__builtin_mul_overflow(stored, node.scale, &scaled)) {
      throw ValueFault{"has the time " + std::to_string(stored) +
                           ", which overflows the finer unit of another file,",
                       "Store the files in one unit, or read them apart."};
    }
    return scaled;
  }

  void WriteStrings(const ValueRun& run, const Node& node) {
    if (node.kind != Node::kDictionary)
      return Each(run, [node](int64_t i) { return StringAt(node, i); });
    Each(run, [&, entries = (&node)[1]](int64_t i) {
      const int64_t entry = entries.offset + EntryAt(node, i);
      return IsPresent(entries, entry) ? StringAt(entries, entry) : Null();
    });
  }

  const Leaf& leaf_;
  const DType dtype_;
  const std::string* const fill_;
  Out* out_;
  const int64_t stride_;
};

constexpr int64_t kPiece = Derivation::kMaxValues;

// Hands `visit` the values as `dtype`, a piece at a time so that it stays in
// the cache.
template <typename Value, typename Visit>
void ForEachPiece(const Leaf& leaf, DType dtype, const std::string* fill,
                  const ValueRun* runs, int64_t run_count, Visit visit) {
  ValueRun piece[kPiece];
  Value values[kPiece];
  for (int64_t next = 0, done = 0; next < run_count;) {
    int64_t parts = 0, count = 0;
    while (next < run_count && parts < kPiece && count < kPiece) {
      const ValueRun& run = runs[next];
      const int64_t size = std::min(run.count - done, kPiece - count);
      piece[parts++] = {run.node, run.start + done, size};
      count += size;
      done = done + size == run.count ? 0 : done + size;
      next += done == 0;
    }
    Writer<Value>(leaf, dtype, fill, values, 1).Write(piece, parts);
    visit(values, count);
  }
}

template <typename Out>
void WriteScaled(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
                 Out* out, int64_t stride) {
  const Scaling& scaling = *leaf.scaling;
  const double center = scaling.center, scale = scaling.scale;
  const Out null = leaf.fill ? ValueFromBytes<Out>(*leaf.fill) : Cast<Out>(0);
  size_t position = 0;
  const auto write = [=, &scaling](double* values, int64_t count) mutable {
    if (scaling.multiplier != scaling.divisor) {
      for (int64_t i = 0; i < count; ++i)
        values[i] = values[i] * scaling.multiplier / scaling.divisor;
    }
    if (scaling.log) std::transform(values, values + count, values, SignedLog);
    if (!scaling.centers.empty()) {
      for (int64_t i = 0; i < count; ++i, out += stride) {
        const double value =
            (values[i] - scaling.centers[position]) / scaling.scales[position];
        *out = Cast<Out>(std::isnan(value) ? scaling.nulls[position] : value);
        if (++position == scaling.centers.size()) position = 0;
      }
      return;
    }
    Out scaled[kPiece];  // Apart from the stride, so that this is vectorised.
    for (int64_t i = 0; i < count; ++i) {
      const Out value = Cast<Out>((values[i] - center) / scale);
      scaled[i] = std::isnan(static_cast<float>(value)) ? null : value;
    }
    for (int64_t i = 0; i < count; ++i, out += stride) *out = scaled[i];
  };
  ForEachPiece<double>(leaf, DType::kFloat64, nullptr, runs, run_count, write);
}

void DeriveFromRuns(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
                    void* out, int64_t stride) {
  const auto write = [&](const void* values, int64_t count) {
    out = WriteDerived(leaf, {values, count}, out, stride);
  };
  const DType dtype = leaf.derivation->reads;
  if (dtype == DType::kFloat64) {
    ForEachPiece<double>(leaf, dtype, nullptr, runs, run_count, write);
  } else if (dtype == DType::kInt64) {
    ForEachPiece<int64_t>(leaf, dtype, &kNullBytes, runs, run_count, write);
  } else {
    ForEachPiece<std::string_view>(leaf, dtype, &kNullText, runs, run_count,
                                   write);
  }
}

}  // namespace

ValueFault ValueFault::Null(const Leaf& leaf) {
  if (leaf.coding) {
    return {"is null, for which its Category with unknown=0 has no id,",
            "Leave out such rows with filter=, or pass unknown=1."};
  }
  if (leaf.derivation) {
    return {"is null",
            "Pass fill_nulls=True, or leave out such rows with filter=."};
  }
  return {"is null",
          "Pass Column(\"" + leaf.label + "\", fill=...) or fill_nulls=True."};
}

void WriteValues(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
                 void* out, int64_t stride) {
  if (leaf.coding) return WriteIds(leaf, runs, run_count, out, stride);
  if (leaf.derivation)
    return DeriveFromRuns(leaf, runs, run_count, out, stride);
  WithType(leaf.dtype, [&](auto value) {
    using Out = decltype(value);
    if constexpr (kIsFloat<Out>) {
      if (leaf.scaling)
        return WriteScaled(leaf, runs, run_count, static_cast<Out*>(out),
                           stride);
    }
    const std::string* const fill = leaf.fill ? &*leaf.fill : nullptr;
    Writer<Out>(leaf, leaf.dtype, fill, static_cast<Out*>(out), stride)
        .Write(runs, run_count);
  });
}

void* WriteDerived(const Leaf& leaf, const Derivation::Inputs& inputs,
                   void* out, int64_t stride) {
  union {
    int64_t integers[kPiece];
    double reals[kPiece];
  } results;
  leaf.derivation->Apply(inputs, &results);

  const std::string* const fill = leaf.fill           ? &*leaf.fill
                                  : leaf.null_is_zero ? &kZeroBytes
                                                      : nullptr;
  const int64_t* const integers = results.integers;
  const int64_t count = inputs.count;
  const DType gives = leaf.derivation->gives;
  if (fill && gives == DType::kInt64 &&
      leaf.dtype == gives) {  // The usual ids.
    int64_t* const ids = static_cast<int64_t*>(out);
    const uint64_t to_fill = kNullInteger ^ Load<int64_t>(fill->data());
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t is_null = integers[i] == kNullInteger;
      ids[i * stride] = integers[i] ^ (-is_null & to_fill);
    }
    return ids + count * stride;
  }

  // As a column, they get a column's fills and casts.
  Node node;
  node.kind = Node::kNumbers;
  node.type = gives;
  node.data = reinterpret_cast<const uint8_t*>(&results);
  uint8_t validity[kPiece / 8] = {};
  if (gives == DType::kInt64 &&
      std::count(integers, integers + count, kNullInteger) > 0) {
    for (int64_t i = 0; i < count; ++i)
      validity[i >> 3] |= (integers[i] != kNullInteger) << (i & 7);
    node.validity = validity;
  }
  const ValueRun run = {&node, 0, count};
  return WithType(leaf.dtype, [&](auto value) -> void* {
    using Out = decltype(value);
    Out* const first = static_cast<Out*>(out);
    Writer<Out>(leaf, leaf.dtype, fill, first, stride).Write(&run, 1);
    return first + count * stride;
  });
}

void WritePadding(const Leaf& leaf, void* out, int64_t count) {
  WithType(leaf.dtype, [&](auto value) {
    using Out = decltype(value);
    std::fill_n(static_cast<Out*>(out), count, ValueFromBytes<Out>(*leaf.pad));
  });
}

}  // namespace tfdata_ext
