#include "kernels/core/table/values.h"

#include <charconv>
#include <string_view>

#include "kernels/core/table/decimal.h"

namespace tfdata_ext {
namespace {

template <typename T>
T ValueFromBytes(const std::string& bytes) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return bytes;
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
  Writer(const Leaf& leaf, Out* out, int64_t stride)
      : leaf_(leaf), out_(out), stride_(stride) {}

  void Write(const ValueRun* runs, int64_t count) {
    // Stored values that are already what the tensor holds. A stored NaN is
    // null, so it may need a fill.
    const bool may_copy =
        !std::is_same_v<Out, bool> && !(kIsFloat<Out> && leaf_.fill);
    const DType dtype = leaf_.dtype;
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
    if constexpr (std::is_same_v<Out, bool>) {
      if (leaf_.marks_nulls) return true;
    }
    if (leaf_.fill) return ValueFromBytes<Out>(*leaf_.fill);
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

  template <typename Read>
  void EachNumber(const ValueRun& run, Read read) {
    using In = decltype(read(0));
    if constexpr (std::is_floating_point_v<In> && kIsFloat<Out>) {
      Each(run, [=, null = Null()](int64_t i) {
        const In value = read(i);
        const Out cast = Cast<Out>(value);
        return std::isnan(value) ? null : cast;
      });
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
      if constexpr (std::is_same_v<Out, bool>) MarkNulls(run, *run.node);
    } else {
      WriteNumbers(run, *run.node);
    }
  }

  void MarkNulls(const ValueRun& run, const Node& node) {
    if (node.kind != Node::kNumbers)
      return Each(run, [](int64_t) { return false; });
    WithNumberReader(node, [&](auto read) {
      Each(run, [=](int64_t i) { return read(i) != read(i); });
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
            {node.data + i * node.width, int(node.width), int(node.scale)});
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
    int64_t scaled;
    if (__builtin_mul_overflow(stored, node.scale, &scaled)) {
      throw ValueFault{"has the time " + std::to_string(stored) +
                           ", which overflows the finer unit of another file,",
                       "Store the files in one unit, or read them apart."};
    }
    return scaled;
  }

  void WriteStrings(const ValueRun& run, const Node& node) {
    const auto view = [](const uint8_t* bytes, int64_t size) {
      return std::string_view(reinterpret_cast<const char*>(bytes), size);
    };
    if (node.kind == Node::kBytes) {
      Each(run, [&](int64_t i) {
        const int64_t begin = LoadIndex(node.data, node.type, i);
        return view(node.extra + begin,
                    LoadIndex(node.data, node.type, i + 1) - begin);
      });
    } else if (node.kind == Node::kFixedBytes) {
      Each(run, [&](int64_t i) {
        return view(node.data + i * node.scale, node.width);
      });
    } else {
      // A view is a size, then up to 12 bytes, or a prefix, a buffer and an
      // offset.
      Each(run, [&](int64_t i) {
        const uint8_t* fields = node.data + 16 * i;
        const int32_t size = Load<int32_t>(fields);
        if (size <= 12) return view(fields + 4, size);
        const auto* buffer =
            Load<const uint8_t*>(node.extra, Load<int32_t>(fields, 2));
        return view(buffer + Load<int32_t>(fields, 3), size);
      });
    }
  }

  const Leaf& leaf_;
  Out* out_;
  const int64_t stride_;
};

}  // namespace

ValueFault ValueFault::Null(const Leaf& leaf) {
  return {"is null",
          "Pass Column(\"" + leaf.label + "\", fill=...) or fill_nulls=True."};
}

void WriteValues(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
                 void* out, int64_t stride) {
  WithType(leaf.dtype, [&](auto value) {
    using Out = decltype(value);
    Writer<Out>(leaf, static_cast<Out*>(out), stride).Write(runs, run_count);
  });
}

void WritePadding(const Leaf& leaf, void* out, int64_t count) {
  WithType(leaf.dtype, [&](auto value) {
    using Out = decltype(value);
    std::fill_n(static_cast<Out*>(out), count, ValueFromBytes<Out>(*leaf.pad));
  });
}

}  // namespace tfdata_ext
