#include "kernels/core/table/ids.h"

#include <algorithm>
#include <string>

#include "kernels/core/base/error.h"
#include "kernels/core/table/keys.h"

namespace tfdata_ext {
namespace {

constexpr uint32_t kMissing = ~uint32_t{0};
constexpr size_t kGroup = StringIndex::kGroup;
constexpr size_t kMaxShownBytes = 100;

ValueFault UnknownFault(std::string_view text) {
  return {"has the value \"" + std::string(text.substr(0, kMaxShownBytes)) +
              (text.size() > kMaxShownBytes ? "..." : "") +
              "\", which its Category with unknown=0 lacks,",
          "Add it to the values, or leave out its rows with filter=."};
}

// Look-ups wait until there is a group of them.
class IdWriter {
 public:
  explicit IdWriter(const Leaf& leaf)
      : leaf_(leaf), coding_(*leaf.coding), id_size_(SizeOf(leaf.dtype)) {}

  void Write(const ValueRun* runs, int64_t count, char* out, int64_t stride) {
    const int64_t step = stride * id_size_;
    for (int64_t i = 0; i < count; ++i) {
      if (i + kPrefetchDistance < count) {
        Prefetch(runs[i + kPrefetchDistance].node,
                 runs[i + kPrefetchDistance].start);
      }
      const auto [node, start, size] = runs[i];
      if (!node) {
        for (int64_t j = 0; j < size; ++j) PutNull(out + j * step);
      } else if (node->kind == Node::kDictionary) {
        WriteEntries(runs[i], out, step);
      } else {
        for (int64_t j = 0; j < size; ++j)
          Queue(*node, start + j, out + j * step);
      }
      out += size * step;
    }
    Flush();
  }

  // With no `out`, the id is only remembered, and nothing is a fault.
  void Queue(const Node& node, int64_t index, char* out) {
    const auto text = KeyAt(leaf_, node, index, &rooms_[waiting_]);
    if (!text) return out ? PutNull(out) : void();
    texts_[waiting_] = *text;
    targets_[waiting_] = {out, node.ids ? node.ids + index : nullptr};
    if (++waiting_ == kGroup) Flush();
  }

  void Flush() {
    if (waiting_ == 0) return;
    uint32_t found[kGroup];
    if (coding_.values->size() > 0) {
      coding_.values->FindGroup(texts_, waiting_, found);
    } else {
      std::fill_n(found, waiting_, kMissing);
    }
    for (size_t i = 0; i < waiting_; ++i) {
      const auto [out, remembered] = targets_[i];
      if (found[i] == kMissing && coding_.unknown == 0) {
        if (out) throw UnknownFault(texts_[i]);
        continue;
      }
      const int64_t id = found[i] == kMissing ? UnknownId(texts_[i])
                                              : coding_.first_id() + found[i];
      if (out) Put(id, out);
      if (remembered) __atomic_store_n(remembered, id + 1, __ATOMIC_RELAXED);
    }
    waiting_ = 0;
  }

 private:
  struct Target {
    char* out;
    int64_t* remembered;
  };

  void WriteEntries(const ValueRun& run, char* out, int64_t step) {
    // Copies, since a write through `out` could change anything else.
    const Node indices = *run.node;
    const Node& entries = run.node[1];
    const int64_t* const ids = entries.ids;
    const int64_t first = indices.offset + run.start, end = first + run.count;
    for (int64_t i = first; i < end; ++i, out += step) {
      if (!IsPresent(indices, i)) {
        PutNull(out);
        continue;
      }
      const int64_t entry = EntryAt(indices, i);
      const int64_t known =
          ids ? __atomic_load_n(ids + entry, __ATOMIC_RELAXED) : 0;
      if (known) {
        Put(known - 1, out);
      } else {
        Queue(entries, entry, out);
      }
    }
  }

  int64_t UnknownId(std::string_view text) const {
    if (coding_.unknown == 1) return 1;
    return 1 + coding_.fingerprint(text.data(), text.size()) %
                   static_cast<uint64_t>(coding_.unknown);
  }

  void Put(int64_t id, char* out) const {
    if (id_size_ == sizeof(id)) {
      std::memcpy(out, &id, sizeof(id));
    } else {
      std::memcpy(out, &id, id_size_);  // The low bytes come first.
    }
  }

  void PutNull(char* out) const {
    if (leaf_.fill) {
      std::memcpy(out, leaf_.fill->data(), id_size_);
    } else if (coding_.unknown > 0) {
      Put(0, out);
    } else {
      throw ValueFault::Null(leaf_);
    }
  }

  const Leaf& leaf_;
  const Coding& coding_;
  const size_t id_size_;
  size_t waiting_ = 0;
  std::string_view texts_[kGroup];
  Target targets_[kGroup];
  KeyRoom rooms_[kGroup];
};

}  // namespace

StringIndex UnpackValues(std::string_view packed) {
  constexpr char kMisfit[] = "The sizes of a Category's values do not add up.";
  constexpr size_t kWord = sizeof(uint32_t);
  Require(packed.size() >= kWord, kMisfit);
  const size_t count = Load<uint32_t>(packed.data());
  Require(count < packed.size() / kWord, kMisfit);
  std::string_view text = packed.substr((1 + count) * kWord);

  StringIndex values(kMissing);
  values.Reserve(count, text.size());
  std::string_view texts[kGroup];
  uint32_t ids[kGroup];
  for (size_t first = 0; first < count; first += kGroup) {
    const size_t group = std::min(kGroup, count - first);
    for (size_t i = 0; i < group; ++i) {
      const size_t size = Load<uint32_t>(packed.data(), 1 + first + i);
      Require(size <= text.size(), kMisfit);
      texts[i] = text.substr(0, size);
      text.remove_prefix(size);
    }
    values.AddGroup(texts, group, ids);
  }
  Require(text.empty(), kMisfit);
  Require(values.size() == count, "A Category repeats a value.");
  return values;
}

void WriteIds(const Leaf& leaf, const ValueRun* runs, int64_t run_count,
              void* out, int64_t stride) {
  IdWriter(leaf).Write(runs, run_count, static_cast<char*>(out), stride);
}

void LookUpEntries(const Leaf& leaf, const Node& entries, int64_t count) {
  IdWriter writer(leaf);
  for (int64_t i = 0; i < count; ++i) writer.Queue(entries, i, nullptr);
  writer.Flush();
}

}  // namespace tfdata_ext
