#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_WINDOWING_DATASET_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_WINDOWING_DATASET_H_

// What the two window ops share: four arguments, and an iterator over an input.

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/core/base/random.h"
#include "kernels/core/window/window.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {

class WindowingDataset : public KernelDataset {
 public:
  explicit WindowingDataset(tf::OpKernelContext* ctx)
      : KernelDataset(ctx),
        windowing_{Integer("size", 1), Integer("shift", 1),
                   Integer("stride", 1), Scalar<bool>("drop_remainder")} {
    Require(leaf_count() == upstream()->output_dtypes().size(),
            "output_types has ", leaf_count(), " entries, but the input has ",
            upstream()->output_dtypes().size(),
            " tensors in an element. Each leaf must be one tensor.");
    for (int64_t number : {windowing_.size, windowing_.shift, windowing_.stride,
                           int64_t{windowing_.drop_remainder}}) {
      AddToFingerprint(number);
    }
    for (tf::DataType dtype : upstream()->output_dtypes()) {
      AddToFingerprint(dtype);
    }
  }

  const Windowing& windowing() const { return windowing_; }
  size_t leaf_count() const { return output_dtypes().size(); }
  int64_t fingerprint() const { return fingerprint_; }

 protected:
  int64_t CardinalityInternal(
      tf::data::CardinalityOptions options) const override {
    // A negative count stands for infinite or unknown, and so it stays.
    const int64_t rows = upstream()->Cardinality(options);
    return rows < 0 ? rows : windowing_.Count(rows);
  }

  // Stored checkpoints hold the result: add the same in every release.
  void AddToFingerprint(uint64_t number) {
    fingerprint_ = DeriveKey(fingerprint_, number);
  }

 private:
  const Windowing windowing_;
  uint64_t fingerprint_ = 0;
};

// Holds the lock, and turns exceptions into statuses, around a subclass's
// Next, SaveBuffer and RestoreBuffer.
template <typename Dataset>
class WindowingIterator : public tf::data::DatasetIterator<Dataset> {
 public:
  using tf::data::DatasetIterator<Dataset>::DatasetIterator;
  using tf::data::DatasetIterator<Dataset>::dataset;
  using tf::data::DatasetIterator<Dataset>::prefix;

  bool SymbolicCheckpointCompatible() const final { return true; }

  absl::Status Initialize(tf::data::IteratorContext* ctx) final {
    std::lock_guard lock(mutex_);
    return dataset()->upstream()->MakeIterator(ctx, this, prefix(), &input_);
  }

 protected:
  // Fills `element`, or leaves it empty at the end.
  virtual absl::Status Next(tf::data::IteratorContext* ctx,
                            std::vector<tf::Tensor>* element)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;
  virtual void SaveBuffer(CheckpointWriter& writer)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;
  virtual void RestoreBuffer(tf::data::IteratorContext* ctx,
                             tf::data::IteratorStateReader* raw_reader,
                             const CheckpointReader& reader)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;

  bool input_ended() const TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return input_ended_;
  }

  // Reads the input's next element or error, unless this finds its end.
  absl::Status ReadInput(tf::data::IteratorContext* ctx,
                         std::vector<tf::Tensor>* element)
      TF_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // One window of an endless input may take for ever.
    ThrowIfCancelled(ctx->cancellation_manager());
    element->clear();
    bool end = false;
    absl::Status status = input_->GetNext(ctx, element, &end);
    if (!status.ok()) return status;
    input_ended_ = end;
    if (end) return status;
    const tf::DataTypeVector& dtypes = dataset()->upstream()->output_dtypes();
    bool as_declared = element->size() == dtypes.size();
    for (size_t i = 0; as_declared && i < dtypes.size(); ++i) {
      as_declared = (*element)[i].dtype() == dtypes[i];
    }
    if (as_declared) return status;
    return absl::InvalidArgumentError(
        "An input element does not have the types that its dataset declares: " +
        tf::DataTypeVectorString(dtypes));
  }

  static void SaveStatus(CheckpointWriter& writer, const std::string& key,
                         const absl::Status& status) {
    writer.Integer(key + ".code", static_cast<int>(status.code()));
    if (status.ok()) return;
    writer.Tensor(key + ".message", tf::Tensor(tf::tstring(status.message())));
  }

  static absl::Status RestoreStatus(const CheckpointReader& reader,
                                    const std::string& key) {
    constexpr auto kLastCode = absl::StatusCode::kUnauthenticated;
    const auto code = static_cast<absl::StatusCode>(
        reader.Integer(key + ".code", 0, static_cast<int>(kLastCode)));
    if (code == absl::StatusCode::kOk) return absl::OkStatus();
    const tf::Tensor message = reader.Tensor(key + ".message", tf::DT_STRING);
    reader.Expect(message.dims() == 0, key + ".message");
    return absl::Status(code, message.scalar<tf::tstring>()());
  }

  std::mutex mutex_;

 private:
  static constexpr char kInputEnded[] = "input_ended";

  absl::Status GetNextInternal(tf::data::IteratorContext* ctx,
                               std::vector<tf::Tensor>* element,
                               bool* end_of_sequence) final {
    std::lock_guard lock(mutex_);
    element->clear();
    const absl::Status status = Guarded([&] { return Next(ctx, element); });
    if (!status.ok()) element->clear();
    *end_of_sequence = status.ok() && element->empty();
    return status;
  }

  absl::Status SaveInternal(tf::data::SerializationContext* ctx,
                            tf::data::IteratorStateWriter* raw_writer) final {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      CheckpointWriter writer(raw_writer, prefix(), dataset()->fingerprint());
      writer.Integer(kInputEnded, input_ended());
      ThrowIfError(this->SaveInput(ctx, raw_writer, input_));
      SaveBuffer(writer);
    });
  }

  absl::Status RestoreInternal(
      tf::data::IteratorContext* ctx,
      tf::data::IteratorStateReader* raw_reader) final {
    std::lock_guard lock(mutex_);
    return Guarded([&] {
      const CheckpointReader reader(raw_reader, prefix(),
                                    dataset()->fingerprint());
      RestoreBuffer(ctx, raw_reader, reader);
      input_ended_ = reader.Integer(kInputEnded, 0, 1);
      ThrowIfError(this->RestoreInput(ctx, raw_reader, input_));
    });
  }

  // Kept past its end, so that a checkpoint still holds a source's epoch.
  std::unique_ptr<tf::data::IteratorBase> input_ TF_GUARDED_BY(mutex_);
  bool input_ended_ TF_GUARDED_BY(mutex_) = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_WINDOWING_DATASET_H_
