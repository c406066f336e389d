#ifndef TFDATA_EXT_KERNELS_ARROW_TABLE_MEMORY_TABLE_H_
#define TFDATA_EXT_KERNELS_ARROW_TABLE_MEMORY_TABLE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct ArrowArrayStream;

namespace arrow {
class RecordBatch;
}

namespace tfdata_ext {

// Record batches in memory, shared with their owner.
class MemoryTable {
 public:
  using Batches = std::vector<std::shared_ptr<arrow::RecordBatch>>;

  explicit MemoryTable(Batches batches) : batches_(std::move(batches)) {}

  // Reads the stream to its end. The caller releases it.
  static std::unique_ptr<MemoryTable> Import(ArrowArrayStream* stream);
  static std::unique_ptr<MemoryTable> Deserialize(std::string bytes);

  // An IPC stream, and its size, which is found without copying.
  std::string Serialize() const;
  int64_t SerializedBytes() const;

  const Batches& batches() const { return batches_; }

 private:
  Batches batches_;
};

// Python hands a table to an op by a ticket, which is good once, because an op
// cannot tell whether an address is valid.
int64_t DepositTable(std::shared_ptr<const MemoryTable> table);
std::shared_ptr<const MemoryTable> ClaimTable(int64_t ticket);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TABLE_MEMORY_TABLE_H_
