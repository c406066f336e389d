#include "kernels/arrow/table/memory_table.h"

#include <map>
#include <mutex>

#include "arrow/buffer.h"
#include "arrow/c/bridge.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "arrow/ipc/writer.h"
#include "arrow/record_batch.h"
#include "kernels/arrow/base/result.h"

namespace tfdata_ext {
namespace {

void Write(const MemoryTable::Batches& batches, arrow::io::OutputStream* sink) {
  if (batches.empty()) return;
  auto writer =
      Unwrap(arrow::ipc::MakeStreamWriter(sink, batches.front()->schema()));
  for (const auto& batch : batches) Check(writer->WriteRecordBatch(*batch));
  Check(writer->Close());
}

// Leaves extension types as their storage: rebuilding one can call into Python.
void DropMetadata(ArrowSchema* schema) {
  schema->metadata = nullptr;
  if (schema->dictionary) DropMetadata(schema->dictionary);
  for (int64_t i = 0; i < schema->n_children; ++i)
    DropMetadata(schema->children[i]);
}

struct Deposits {
  std::mutex mutex;
  int64_t last_ticket = 0;
  std::map<int64_t, std::shared_ptr<const MemoryTable>> tables;
};

Deposits& deposits() {
  static auto* const deposits = new Deposits;
  return *deposits;
}

}  // namespace

std::unique_ptr<MemoryTable> MemoryTable::Import(ArrowArrayStream* stream) {
  ArrowSchema exported;
  Require(stream->get_schema(stream, &exported) == 0,
          "The table has no schema.");
  DropMetadata(&exported);
  const auto schema = Unwrap(arrow::ImportSchema(&exported));
  Batches batches;
  while (true) {
    ArrowArray array;
    Require(stream->get_next(stream, &array) == 0, "The table cannot be read.");
    if (!array.release)
      return std::make_unique<MemoryTable>(std::move(batches));
    batches.push_back(Unwrap(arrow::ImportRecordBatch(&array, schema)));
  }
}

std::unique_ptr<MemoryTable> MemoryTable::Deserialize(std::string bytes) {
  Batches batches;
  if (!bytes.empty()) {
    auto reader = Unwrap(arrow::ipc::RecordBatchStreamReader::Open(
        std::make_shared<arrow::io::BufferReader>(
            arrow::Buffer::FromString(std::move(bytes)))));
    batches = Unwrap(reader->ToRecordBatches());
  }
  return std::make_unique<MemoryTable>(std::move(batches));
}

std::string MemoryTable::Serialize() const {
  std::string bytes(SerializedBytes(), '\0');
  arrow::io::FixedSizeBufferWriter sink(std::make_shared<arrow::MutableBuffer>(
      reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()));
  Write(batches_, &sink);
  return bytes;
}

int64_t MemoryTable::SerializedBytes() const {
  arrow::io::MockOutputStream counter;
  Write(batches_, &counter);
  return counter.GetExtentBytesWritten();
}

int64_t DepositTable(std::shared_ptr<const MemoryTable> table) {
  std::lock_guard lock(deposits().mutex);
  deposits().tables[++deposits().last_ticket] = std::move(table);
  return deposits().last_ticket;
}

std::shared_ptr<const MemoryTable> ClaimTable(int64_t ticket) {
  std::lock_guard lock(deposits().mutex);
  auto entry = deposits().tables.extract(ticket);
  Require(!entry.empty(), "No table has the ticket ", ticket, ".");
  return std::move(entry.mapped());
}

}  // namespace tfdata_ext
