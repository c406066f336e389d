#include "kernels/core/parquet/page_header.h"

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

// The types of Thrift's compact protocol.
enum Type {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
};

// The numbers of parquet.thrift.
enum PageType { kDataPage = 0, kDictionaryPage = 2, kDataPageV2 = 3 };
enum Field { kPageType = 1, kStoredSize = 3, kDataHeader = 5, kV2Header = 8 };
enum DataField { kValues = 1, kEncoding = 2, kV2Encoding = 4 };
enum Encoding { kPlainDictionary = 2, kRleDictionary = 8 };

constexpr int kMaxDepth = 8;

void Expect(bool condition) {
  if (!condition) throw Error(Error::kDataLoss, "a page's header is damaged");
}

// Past the end it reads zeros, which end every struct.
class Thrift {
 public:
  explicit Thrift(std::string_view bytes) : bytes_(bytes) {}

  bool is_cut() const { return used_ > bytes_.size(); }
  uint64_t used() const { return used_; }

  int64_t Integer() {
    const uint64_t zigzag = Varint();
    return (zigzag >> 1) ^ -(zigzag & 1);
  }

  // Calls read(field, type) for each field, and passes over those that it
  // returns false for.
  template <typename Read>
  void Struct(Read read) {
    Expect(++depth_ <= kMaxDepth);
    for (uint64_t field = 0;;) {
      const int head = Byte(), type = head & 15;
      if (type == kStop) break;
      field = head >> 4 ? field + (head >> 4) : Integer();
      if (!read(field, type) && type > kFalse) Skip(type);
    }
    --depth_;
  }

 private:
  int Byte() {
    return used_++ < bytes_.size() ? static_cast<uint8_t>(bytes_[used_ - 1])
                                   : 0;
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      Expect(shift < 64);
      byte = Byte();
      value |= uint64_t{byte & 0x7fu} << shift;
    }
    return value;
  }

  uint64_t Count() {
    const uint64_t count = Varint();
    Expect(count <= INT32_MAX);
    return count;
  }

  void Skip(int type) {
    if (type == kStruct) return Struct([](uint64_t, int) { return false; });
    if (type == kList || type == kSet) return SkipList();
    Expect(type != kStop && type <= kBinary);
    if (type == kI16 || type == kI32 || type == kI64) {
      Varint();
    } else {
      const uint64_t size = type == kBinary ? Count() : type == kDouble ? 8 : 1;
      used_ += size;
    }
  }

  void SkipList() {
    Expect(++depth_ <= kMaxDepth);
    const int head = Byte();
    for (uint64_t left = head >> 4 == 15 ? Count() : head >> 4;
         left > 0 && !is_cut(); --left)
      Skip(head & 15);
    --depth_;
  }

  const std::string_view bytes_;
  uint64_t used_ = 0;
  int depth_ = 0;
};

}  // namespace

std::optional<PageHeader> PageHeader::Parse(std::string_view bytes) {
  Thrift thrift(bytes);
  int64_t page_type = -1, stored_size = -1, values = -1, encoding = -1;
  const auto take = [&](int type, int64_t* target) {
    if (type != kI32 || !target) return false;
    *target = thrift.Integer();
    return true;
  };
  thrift.Struct([&](uint64_t field, int type) {
    if (type != kStruct || (field != kDataHeader && field != kV2Header)) {
      return take(type, field == kPageType     ? &page_type
                        : field == kStoredSize ? &stored_size
                                               : nullptr);
    }
    const uint64_t of_encoding = field == kV2Header ? kV2Encoding : kEncoding;
    thrift.Struct([&](uint64_t own, int own_type) {
      return take(own_type, own == kValues       ? &values
                            : own == of_encoding ? &encoding
                                                 : nullptr);
    });
    return true;
  });
  if (thrift.is_cut()) return std::nullopt;

  Expect(0 <= stored_size && stored_size <= INT32_MAX);
  PageHeader header;
  header.size = thrift.used() + stored_size;
  if (page_type == kDictionaryPage) header.kind = kDictionary;
  if (page_type == kDataPage || page_type == kDataPageV2) {
    Expect(0 <= values && values <= INT32_MAX);
    header.kind = kData;
    header.values = values;
    header.uses_dictionary =
        encoding == kPlainDictionary || encoding == kRleDictionary;
  }
  return header;
}

}  // namespace tfdata_ext
