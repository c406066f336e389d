#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_FLATBUFFERS_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_FLATBUFFERS_H_

// The fields of IPC headers that Arrow's API does not give.

#include <cstdint>

#include "kernels/core/base/error.h"
#include "kernels/core/base/number.h"

namespace tfdata_ext {

// Field numbers and sizes from Arrow's Message.fbs, Schema.fbs and File.fbs.
inline constexpr int kSchemaEndianness = 0;
inline constexpr int kBatchLength = 0, kBatchNodes = 1, kBatchBuffers = 2,
                     kBatchCompression = 3, kBatchVariadicCounts = 4;
inline constexpr int kDictionaryId = 0, kDictionaryIsDelta = 2;
inline constexpr int kFooterVersion = 0, kFooterSchema = 1,
                     kFooterDictionaries = 2, kFooterBatches = 3;
inline constexpr int kFooterBlockBytes = 24;

inline void Expect(bool condition, const char* damage) {
  if (!condition) throw Error(Error::kDataLoss, damage);
}

// A flatbuffer table that Arrow has verified. Arrow's API tells a batch's
// length only after decompressing it.
class FlatTable {
 public:
  explicit FlatTable(const void* table)
      : table_(static_cast<const uint8_t*>(table)) {
    Expect(table, "a header is empty");
  }

  template <typename T>
  T Scalar(int field) const {
    return Field(field) ? Load<T>(Field(field)) : T{};
  }
  // A table, or a vector, which starts with its length. Null if absent.
  const uint8_t* Child(int field) const {
    return Field(field) ? Field(field) + Load<uint32_t>(Field(field)) : nullptr;
  }

 private:
  const uint8_t* Field(int field) const {
    const uint8_t* offsets = table_ - Load<int32_t>(table_);
    if (4 + 2 * field >= Load<uint16_t>(offsets)) return nullptr;
    const uint16_t offset = Load<uint16_t>(offsets, 2 + field);
    return offset ? table_ + offset : nullptr;
  }

  const uint8_t* table_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_IPC_FLATBUFFERS_H_
