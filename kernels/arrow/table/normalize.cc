#include "kernels/arrow/table/normalize.h"

#include <cstdlib>
#include <optional>
#include <string_view>

#include "arrow/array/data.h"
#include "arrow/array/validate.h"
#include "arrow/buffer.h"
#include "arrow/extension_type.h"
#include "arrow/type.h"
#include "arrow/type_traits.h"
#include "kernels/arrow/base/result.h"
#include "kernels/core/base/limits.h"
#include "kernels/core/table/ids.h"

namespace tfdata_ext {
namespace {

using arrow::ArrayData;
using arrow::Type;

// Smaller arrays are validated faster than they are looked up.
constexpr int64_t kMinRememberedLength = 256;
constexpr size_t kMaxRemembered = 4096;

std::optional<DType> NumberType(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::INT8:
      return DType::kInt8;
    case Type::INT16:
      return DType::kInt16;
    case Type::INT32:
    case Type::DATE32:
    case Type::TIME32:
      return DType::kInt32;
    case Type::INT64:
    case Type::DATE64:
    case Type::TIME64:
    case Type::TIMESTAMP:
    case Type::DURATION:
      return DType::kInt64;
    case Type::UINT8:
      return DType::kUint8;
    case Type::UINT16:
      return DType::kUint16;
    case Type::UINT32:
      return DType::kUint32;
    case Type::UINT64:
      return DType::kUint64;
    case Type::HALF_FLOAT:
      return DType::kFloat16;
    case Type::FLOAT:
      return DType::kFloat32;
    case Type::DOUBLE:
      return DType::kFloat64;
    default:
      return std::nullopt;
  }
}

template <typename T>
const T& As(const ArrayData& array) {
  return static_cast<const T&>(*array.type);
}

// A type with the same buffers, no rule on values, and a child of nulls.
// Readable files break the rules on UTF-8, dates and decimals.
std::shared_ptr<arrow::DataType> LayoutType(const ArrayData& array) {
  const auto null = arrow::null();
  switch (array.type->id()) {
    case Type::STRUCT:
      return arrow::struct_({arrow::field("", null)});
    case Type::LIST:
    case Type::MAP:
      return arrow::list(null);
    case Type::LARGE_LIST:
      return arrow::large_list(null);
    case Type::LIST_VIEW:
      return arrow::list_view(null);
    case Type::LARGE_LIST_VIEW:
      return arrow::large_list_view(null);
    case Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          null, As<arrow::FixedSizeListType>(array).list_size());
    case Type::DICTIONARY:
      return arrow::dictionary(As<arrow::DictionaryType>(array).index_type(),
                               null);
    case Type::RUN_END_ENCODED:
      return arrow::run_end_encoded(
          As<arrow::RunEndEncodedType>(array).run_end_type(), null);
    case Type::STRING:
      return arrow::binary();
    case Type::LARGE_STRING:
      return arrow::large_binary();
    case Type::STRING_VIEW:
      return arrow::binary_view();
    default:
      return NumberType(*array.type) || arrow::is_decimal(array.type->id())
                 ? arrow::fixed_size_binary(array.type->byte_width())
                 : array.type;
  }
}

const uint8_t* Own(const ArrayData& array, size_t buffer, Chunk* chunk) {
  if (buffer >= array.buffers.size() || !array.buffers[buffer]) return nullptr;
  chunk->owners.push_back(array.buffers[buffer]);
  return array.buffers[buffer]->data();
}

const uint8_t* OwnViewBuffers(const ArrayData& array, Chunk* chunk) {
  auto buffers = std::make_shared<std::vector<std::string_view>>();
  for (size_t i = 2; i < array.buffers.size(); ++i)
    buffers->push_back(
        Own(array, i, chunk) ? std::string_view(*array.buffers[i]) : "");
  chunk->owners.push_back(buffers);
  return reinterpret_cast<const uint8_t*>(buffers->data());
}

std::optional<Node::Kind> KindOf(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::NA:
      return Node::kNull;
    case Type::BOOL:
      return Node::kBits;
    case Type::STRUCT:
      return Node::kStruct;
    case Type::FIXED_SIZE_LIST:
      return Node::kFixedList;
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::MAP:
      return Node::kList;
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
      return Node::kListView;
    case Type::DICTIONARY:
      return Node::kDictionary;
    case Type::RUN_END_ENCODED:
      return Node::kRunEnds;
    case Type::STRING:
    case Type::BINARY:
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return Node::kBytes;
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
      return Node::kByteViews;
    case Type::FIXED_SIZE_BINARY:
      return Node::kFixedBytes;
    default:
      if (arrow::is_decimal(type.id())) return Node::kDecimals;
      if (NumberType(type)) return Node::kNumbers;
      return std::nullopt;
  }
}

Node Describe(const ArrayData& array, Node::Kind kind, Chunk* chunk) {
  Node node;
  node.kind = kind;
  node.offset = array.offset;
  if (array.null_count != 0) node.validity = Own(array, 0, chunk);
  node.data = Own(array, 1, chunk);
  node.extra = kind == Node::kByteViews ? OwnViewBuffers(array, chunk)
                                        : Own(array, 2, chunk);
  switch (kind) {
    case Node::kList:
    case Node::kListView:
    case Node::kBytes:
      node.type = array.type->layout().buffers[1].byte_width == 4
                      ? DType::kInt32
                      : DType::kInt64;
      node.limit = kind != Node::kBytes ? array.child_data[0]->length
                   : node.extra         ? array.buffers[2]->size()
                                        : 0;
      break;
    case Node::kByteViews:
      node.limit = array.buffers.size() - 2;
      break;
    case Node::kFixedList:
      node.width = As<arrow::FixedSizeListType>(array).list_size();
      break;
    case Node::kDictionary:
      node.type = *NumberType(*As<arrow::DictionaryType>(array).index_type());
      node.width = array.dictionary->length;
      break;
    case Node::kRunEnds: {
      const ArrayData& ends = *array.child_data[0];
      node.type = *NumberType(*ends.type);
      node.data = Own(ends, 1, chunk) + ends.offset * SizeOf(node.type);
      node.width = ends.length;
      break;
    }
    case Node::kNumbers:
      node.type = *NumberType(*array.type);
      break;
    case Node::kDecimals:
      node.width = node.first = array.type->byte_width();
      node.scale = As<arrow::DecimalType>(array).scale();
      break;
    case Node::kFixedBytes:
      node.width = node.scale = array.type->byte_width();
      break;
    default:
      break;
  }
  return node;
}

int64_t AddressOf(const ArrayData& array, size_t buffer) {
  return buffer < array.buffers.size() && array.buffers[buffer]
             ? array.buffers[buffer]->address()
             : 0;
}

// Tells an array from all others whose buffers are alive.
std::array<int64_t, 8> KeyOf(const ArrayData& array, int64_t use) {
  return {array.type->id(),    array.type->bit_width(),
          AddressOf(array, 0), AddressOf(array, 1),
          AddressOf(array, 2), array.offset,
          array.length,        use};
}

}  // namespace

std::shared_ptr<arrow::Buffer> Normalizer::Append(const ArrayData& column,
                                                  const Leaf& leaf,
                                                  const ColumnPath& path,
                                                  Chunk* chunk) {
  std::shared_ptr<ArrayData> absent;
  size_t step = 1, depth = 0;
  bool in_map = false;
  const ArrayData* parent = nullptr;
  for (const ArrayData* array = &column; array;) {
    const auto expect = [&](bool condition) {
      if (condition) return;
      throw Error(Error::kDataLoss, "column \"", leaf.label, "\" holds ",
                  array->type->ToString(), ", unlike its schema");
    };
    const auto child_at = [&](int index) {
      expect(0 <= index && index < array->child_data.size());
      return array->child_data[index].get();
    };
    const bool arrived =
        step == leaf.path.size() && depth == leaf.dimensions.size();
    expect(KindOf(*array->type).has_value());
    Node::Kind kind = *KindOf(*array->type);

    const ArrayData* child = nullptr;
    if (kind == Node::kDictionary) {
      child = array->dictionary.get();
      expect(child);
    } else if (kind == Node::kRunEnds) {
      child = child_at(1);
    } else if (arrived && leaf.marks_nulls) {
      // Floats are read too, because NaN counts as null.
      if (kind != Node::kNull && !arrow::is_floating(array->type->id()))
        kind = Node::kValidityOnly;
    } else if (kind == Node::kStruct) {
      expect(step < leaf.path.size());
      if (step >= path.size()) {
        const int64_t length = SaturatingAdd(array->offset, array->length);
        absent = ArrayData::Make(arrow::null(), length, {nullptr}, length);
        child = absent.get();
      } else if (in_map) {  // Its members may be stored under any names.
        child = child_at(path[step] == "value");
      } else {
        child =
            child_at(As<arrow::StructType>(*array).GetFieldIndex(path[step]));
      }
      ++step;
      in_map = false;
    } else if (kind < Node::kNull) {
      expect(depth++ < leaf.dimensions.size());
      in_map = array->type->id() == Type::MAP;
      child = child_at(0);
    } else if (kind != Node::kNull) {
      expect(arrived && leaf.Accepts(kind >= Node::kBytes));
    }

    if (kind == Node::kValidityOnly) {
      Check(arrow::internal::ValidateArrayFull(
          ArrayData(arrow::struct_({}), array->length, {array->buffers.at(0)},
                    array->null_count, array->offset)));
    } else {
      Validate(*array, child);
    }
    chunk->nodes.push_back(Describe(*array, kind, chunk));
    if (leaf.coding && kind > Node::kNull && parent &&
        parent->type->id() == Type::DICTIONARY) {
      AttachIds(*parent, leaf, chunk);
    }
    parent = array;
    array = child;
  }
  return chunk->nodes.back().kind == Node::kNumbers ? parent->buffers[1]
                                                    : nullptr;
}

struct Normalizer::EntryIds {
  // Zeroed by calloc, so that a large dictionary costs only what is used of it.
  explicit EntryIds(const ArrayData& entries)
      : buffers(entries.buffers),
        ids(static_cast<int64_t*>(
                std::calloc(entries.length + 1, sizeof(int64_t))),
            std::free) {
    if (!ids) throw std::bad_alloc();
  }

  // While these are held, their addresses mean this dictionary.
  const arrow::BufferVector buffers;
  const std::unique_ptr<int64_t, void (*)(void*)> ids;
};

void Normalizer::AttachIds(const ArrayData& indices, const Leaf& leaf,
                           Chunk* chunk) {
  const ArrayData& entries = *indices.dictionary;
  std::shared_ptr<EntryIds> shared;
  bool is_new;
  {
    std::lock_guard lock(mutex_);
    if (ids_.size() >= kMaxRemembered) ids_.clear();
    auto& known = ids_[KeyOf(entries, reinterpret_cast<intptr_t>(&leaf))];
    shared = known.lock();
    is_new = !shared;
    if (is_new) known = shared = std::make_shared<EntryIds>(entries);
    latest_ids_[&leaf] = shared;
  }
  chunk->owners.push_back(shared);
  chunk->nodes.back().ids = shared->ids.get();
  // Only what has just been decoded is mutable, and this thread is the one to
  // work on it. What is mapped or shared waits for the rows that need it.
  const bool is_decoded =
      entries.buffers[1] && entries.buffers[1]->is_mutable();
  if (is_new && is_decoded && entries.length <= indices.length)
    LookUpEntries(leaf, chunk->nodes.back(), entries.length);
}

void Normalizer::ValidateWhole(const ArrayData& array) {
  const Type::type type = array.type->id();
  if (type == Type::EXTENSION) {
    ArrayData storage = array;
    storage.type = As<arrow::ExtensionType>(array).storage_type();
    return ValidateWhole(storage);
  }
  const auto children = array.dictionary
                            ? arrow::ArrayDataVector{array.dictionary}
                            : array.child_data;
  const std::optional<Node::Kind> kind = KindOf(*array.type);
  if (!kind || (*kind < Node::kNull && children.empty()))
    return Check(arrow::internal::ValidateArrayFull(array));
  if (children.empty()) return Validate(array, nullptr);
  // Run ends are checked with their array.
  for (size_t i = *kind == Node::kRunEnds; i < children.size(); ++i) {
    Validate(array, children[i].get());
    ValidateWhole(*children[i]);
  }
  // Arrow aborts when it wraps such a map.
  if (type == Type::MAP && (children[0]->null_count != 0 ||
                            children[0]->child_data.at(0)->null_count != 0))
    throw Error(Error::kDataLoss, "a map has a null key");
}

// Checks the array's own buffers, and that they stay within the child.
void Normalizer::Validate(const ArrayData& array, const ArrayData* child) {
  const bool remembers = array.length >= kMinRememberedLength &&
                         AddressOf(array, 1) && !NumberType(*array.type);
  const std::array<int64_t, 8> key = KeyOf(array, child ? child->length : 0);
  if (remembers) {
    std::lock_guard lock(mutex_);
    const auto found = validated_.find(key);
    if (found != validated_.end() && !found->second.expired()) return;
  }

  ArrayData layout(LayoutType(array), array.length, array.buffers,
                   array.null_count, array.offset);
  if (child) {
    auto nulls = std::make_shared<ArrayData>(
        arrow::null(), child->length, arrow::BufferVector(1), child->length);
    if (array.type->id() == Type::DICTIONARY) {
      layout.dictionary = nulls;
    } else if (array.type->id() == Type::RUN_END_ENCODED) {
      layout.child_data = {array.child_data[0], nulls};
    } else {
      layout.child_data = {nulls};
    }
  }
  Check(arrow::internal::ValidateArrayFull(layout));

  if (remembers) {
    std::lock_guard lock(mutex_);
    if (validated_.size() >= kMaxRemembered) validated_.clear();
    validated_[key] = array.buffers[1];
  }
}

}  // namespace tfdata_ext
