#ifndef TFDATA_EXT_KERNELS_OPS_BASE_CHECKPOINT_H_
#define TFDATA_EXT_KERNELS_OPS_BASE_CHECKPOINT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/core/base/limits.h"
#include "tensorflow/core/framework/dataset.h"

namespace tfdata_ext {

namespace tf = ::tensorflow;

// Reads and writes one iterator's keys in a checkpoint, and throws on failure.
// Each checkpoint carries a format version and a fingerprint of its dataset.
class CheckpointWriter {
 public:
  CheckpointWriter(tf::data::IteratorStateWriter* writer,
                   const std::string& prefix, int64_t fingerprint);

  void Integer(const std::string& key, int64_t value);
  void Integers(const std::string& key, const std::vector<int64_t>& values);
  // Symbolic checkpoints keep `value` by reference: never write into it again.
  void Tensor(const std::string& key, const tf::Tensor& value);

 private:
  tf::data::IteratorStateWriter* writer_;
  const std::string& prefix_;
};

class CheckpointReader {
 public:
  // Refuses a checkpoint of a later format, or of another dataset.
  CheckpointReader(tf::data::IteratorStateReader* reader,
                   const std::string& prefix, int64_t fingerprint);

  const std::string& prefix() const { return prefix_; }
  // For keys that earlier releases did not write.
  bool Has(const std::string& key) const {
    return reader_->Contains(prefix_, key);
  }

  int64_t Integer(const std::string& key, int64_t minimum = 0,
                  int64_t maximum = kInt64Max) const;
  std::vector<int64_t> Integers(const std::string& key, int64_t minimum = 0,
                                int64_t maximum = kInt64Max) const;
  tf::Tensor Tensor(const std::string& key, tf::DataType dtype) const;

  // Throws kDataLoss about `key` unless `condition` holds.
  void Expect(bool condition, const std::string& key) const;

 private:
  tf::data::IteratorStateReader* reader_;
  const std::string& prefix_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_BASE_CHECKPOINT_H_
