#include "kernels/ops/base/checkpoint.h"

#include "kernels/ops/base/guard.h"
#include "kernels/ops/base/tensors.h"

namespace tfdata_ext {
namespace {

constexpr char kVersion[] = "format_version";
constexpr char kFingerprint[] = "fingerprint";
constexpr int64_t kFormatVersion = 1;

}  // namespace

CheckpointWriter::CheckpointWriter(tf::data::IteratorStateWriter* writer,
                                   const std::string& prefix,
                                   int64_t fingerprint)
    : writer_(writer), prefix_(prefix) {
  Integer(kVersion, kFormatVersion);
  Integer(kFingerprint, fingerprint);
}

void CheckpointWriter::Integer(const std::string& key, int64_t value) {
  ThrowIfError(writer_->WriteScalar(prefix_, key, value));
}

void CheckpointWriter::Integers(const std::string& key,
                                const std::vector<int64_t>& values) {
  Tensor(key, ToTensor(values));
}

void CheckpointWriter::Tensor(const std::string& key, const tf::Tensor& value) {
  ThrowIfError(writer_->WriteTensor(prefix_, key, value));
}

CheckpointReader::CheckpointReader(tf::data::IteratorStateReader* reader,
                                   const std::string& prefix,
                                   int64_t fingerprint)
    : reader_(reader), prefix_(prefix) {
  const bool is_ours = reader->Contains(prefix, kVersion);
  if (is_ours && Integer(kVersion, 1) > kFormatVersion) {
    throw Error(Error::kFailedPrecondition,
                "The checkpoint has format version ", Integer(kVersion),
                ", and this tfdata_ext reads up to ", kFormatVersion)
        .Advise("Upgrade tfdata_ext.");
  }
  if (!is_ours || Integer(kFingerprint, -kInt64Max - 1) != fingerprint) {
    throw Error(Error::kFailedPrecondition, "The checkpoint of ", prefix,
                " was saved from other data or other arguments")
        .Advise(
            "Make the dataset as it was when saved, or start a new iterator.");
  }
}

int64_t CheckpointReader::Integer(const std::string& key, int64_t minimum,
                                  int64_t maximum) const {
  // Read as a tensor: ReadScalar aborts on a value of another type or shape.
  const tf::Tensor tensor = Tensor(key, tf::DT_INT64);
  Expect(tensor.NumElements() == 1, key);
  const int64_t value = tensor.flat<int64_t>()(0);
  Expect(minimum <= value && value <= maximum, key);
  return value;
}

std::vector<int64_t> CheckpointReader::Integers(const std::string& key,
                                                int64_t minimum,
                                                int64_t maximum) const {
  std::vector<int64_t> values = ToVector<int64_t>(Tensor(key, tf::DT_INT64));
  for (int64_t value : values)
    Expect(minimum <= value && value <= maximum, key);
  return values;
}

tf::Tensor CheckpointReader::Tensor(const std::string& key,
                                    tf::DataType dtype) const {
  tf::Tensor tensor;
  Expect(reader_->ReadTensor(prefix_, key, &tensor).ok() &&
             tensor.dtype() == dtype,
         key);
  return tensor;
}

void CheckpointReader::Expect(bool condition, const std::string& key) const {
  if (condition) return;
  throw Error(Error::kDataLoss, "The checkpoint of ", prefix_,
              " is damaged: \"", key, "\" is missing or impossible")
      .Advise("Restore an earlier checkpoint.");
}

}  // namespace tfdata_ext
