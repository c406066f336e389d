#ifndef TFDATA_EXT_KERNELS_OPS_WINDOW_BUFFERING_ITERATOR_H_
#define TFDATA_EXT_KERNELS_OPS_WINDOW_BUFFERING_ITERATOR_H_

// The iterator of a transformation that holds some of its input back.

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/ops/base/kernel_dataset.h"
#include "kernels/ops/window/input_errors.h"

namespace tfdata_ext {

// Holds the lock, and turns exceptions into statuses, around a subclass's
// Next, SaveBuffer and RestoreBuffer.
template <typename Dataset>
class BufferingIterator : public tf::data::DatasetIterator<Dataset> {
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
    // One element of an endless input may take for ever.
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

#endif  // TFDATA_EXT_KERNELS_OPS_WINDOW_BUFFERING_ITERATOR_H_
