#include "kernels/ops/source/source_state.h"

#include <atomic>

#include "kernels/ops/source/released_twin.h"
#include "tensorflow/core/framework/variant_op_registry.h"

namespace tfdata_ext {
namespace {

constexpr char kTypeName[] = "tfdata_ext::SourceState";
constexpr int64_t kExportVersion = 2;

void CheckPlace(int64_t epoch, int64_t skipped) {
  Require(0 <= epoch && epoch <= Epoch::kMaxNumber && skipped >= 0,
          "There is no epoch ", epoch, " and item ", skipped, ".");
}

// Exported as int64 [version, seed, identity, epoch, skipped, is_share_of_job],
// then any table as an IPC stream. Version 1 has only the first three.
struct StateVariant {
  std::string TypeName() const { return kTypeName; }
  std::string DebugString() const { return kTypeName; }

  void Encode(tf::VariantTensorData* data) const {
    // A failure leaves no tensors, which Decode refuses.
    Guarded([&] {
      if (!state) return;
      std::vector<tf::Tensor> tensors = {tf::Tensor(tf::DT_INT64, {6})};
      const Epoch start = state->start();
      tensors[0].vec<int64_t>().setValues({kExportVersion, start.seed, identity,
                                           start.number, start.skipped,
                                           state->is_share_of_job()});
      if (state->table()) {
        tensors.emplace_back(tf::tstring(state->table()->Serialize()));
      }
      for (tf::Tensor& tensor : tensors) *data->add_tensors() = tensor;
    }).IgnoreError();
  }

  bool Decode(tf::VariantTensorData data) {
    return Guarded([&] {
             const std::vector<tf::Tensor>& tensors = data.tensors();
             Require(!tensors.empty() && tensors[0].dtype() == tf::DT_INT64,
                     "Not a state.");
             std::vector<int64_t> numbers = ToVector<int64_t>(tensors[0]);
             Require((numbers.size() == 3 && numbers[0] == 1) ||
                         (numbers.size() == 6 && numbers[0] == kExportVersion),
                     "Unknown version.");
             numbers.resize(6);
             CheckPlace(numbers[3], numbers[4]);
             std::shared_ptr<const MemoryTable> table;
             if (tensors.size() > 1) {
               Require(tensors[1].dtype() == tf::DT_STRING &&
                           tensors[1].dims() == 0,
                       "Not a table.");
               table = MemoryTable::Deserialize(
                   std::string(tensors[1].scalar<tf::tstring>()()));
             }
             identity = numbers[2];
             state = std::make_shared<SourceState>(numbers[1], std::move(table),
                                                   numbers[5]);
             state->epochs().Seek(numbers[3], numbers[4]);
           })
        .ok();
  }

  std::shared_ptr<SourceState> state;
  // TensorFlow merges equal constants, and two shuffles with one seed would
  // then count each other's epochs. It is a count, so that `snapshot` sees the
  // same graph when a program is run again.
  int64_t identity = 0;
};

class SourceStateOp : public tf::OpKernel {
 public:
  explicit SourceStateOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("shuffles", &shuffles_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("is_share_of_job", &is_share_of_job_));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(
        ctx, Guarded([&] {
          int64_t seed, ticket;
          ThrowIfError(tf::data::ParseScalarArgument(ctx, "seed", &seed));
          ThrowIfError(
              tf::data::ParseScalarArgument(ctx, "table_ticket", &ticket));
          std::vector<tf::tstring> paths;
          ThrowIfError(tf::data::ParseVectorArgument(ctx, "paths", &paths));
          auto state = std::make_shared<SourceState>(
              seed, ticket ? ClaimTable(ticket) : nullptr, is_share_of_job_);
          for (const tf::tstring& path : paths) state->files().Add(path);
          tf::Tensor output(tf::DT_VARIANT, {});
          output.scalar<tf::Variant>()() =
              StateVariant{std::move(state), shuffles_ ? ++last_identity_ : 0};
          ctx->set_output(0, output);
        }));
  }

 private:
  static inline std::atomic<int64_t> last_identity_ = 0;
  bool shuffles_;
  bool is_share_of_job_;
};

// SerializeTensor, with the check of size that it lacks.
class ExportSourceStateOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(
        ctx, Guarded([&] {
          CheckExportSize(SourceState::From(ctx->input(0))->ExportedBytes());
          tf::TensorProto proto;
          ctx->input(0).AsProtoTensorContent(&proto);
          ctx->set_output(0,
                          tf::Tensor(tf::tstring(proto.SerializeAsString())));
        }));
  }
};

class SeekSourceOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(
        ctx, Guarded([&] {
          int64_t epoch, skipped;
          ThrowIfError(tf::data::ParseScalarArgument(ctx, "epoch", &epoch));
          ThrowIfError(tf::data::ParseScalarArgument(ctx, "skipped", &skipped));
          CheckPlace(epoch, skipped);
          SourceState::From(ctx->input(0))->epochs().Seek(epoch, skipped);
        }));
  }
};

class ReseedSourceOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    int64_t seed;
    OP_REQUIRES_OK(ctx, tf::data::ParseScalarArgument(ctx, "seed", &seed));
    OP_REQUIRES_OK(
        ctx, Guarded([&] { SourceState::From(ctx->input(0))->Reseed(seed); }));
  }
};

}  // namespace

SourceState::~SourceState() {
  if (offer_) Guarded([&] { EndOffer(offer_); }).IgnoreError();
}

std::shared_ptr<SourceState> SourceState::From(const tf::Tensor& tensor) {
  const StateVariant* variant =
      tensor.dims() == 0 ? tensor.scalar<tf::Variant>()().get<StateVariant>()
                         : nullptr;
  Require(variant && variant->state,
          "state must be the output of Ext>SourceState.");
  return variant->state;
}

EpochCounter& SourceState::epochs_of(const tf::data::SplitProvider* provider) {
  std::lock_guard lock(mutex_);
  return provider_epochs_.try_emplace(provider, seed_).first->second;
}

void SourceState::Reseed(int64_t seed) {
  seed_ = seed;
  epochs_.Reseed(seed);
}

Epoch SourceState::start() const {
  const Epoch sought = epochs_.sought().value_or(Epoch());
  return {seed_, sought.number, sought.skipped};
}

Epoch SourceState::TakeStartOfSplits() {
  Epoch first = start();
  std::lock_guard lock(mutex_);
  if (providers_++ > 0) first.seed = DeriveKey(first.seed, -providers_);
  return first;
}

int64_t SourceState::ExportedBytes() const {
  return table_ ? table_->SerializedBytes() : 0;
}

REGISTER_OP("Ext>SourceState")
    .Input("seed: int64")
    .Input("table_ticket: int64")
    // The files, whose later changes are errors.
    .Input("paths: string")
    .Output("state: variant")
    .Attr("shuffles: bool = false")
    .Attr("is_share_of_job: bool = false")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("Ext>SourceState").Device(tf::DEVICE_CPU),
                        SourceStateOp);

REGISTER_OP("Ext>ExportSourceState")
    .Input("state: variant")
    .Output("serialized: string")
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("Ext>ExportSourceState").Device(tf::DEVICE_CPU),
                        ExportSourceStateOp);

REGISTER_OP("Ext>SeekSource")
    .Input("state: variant")
    .Input("epoch: int64")
    .Input("skipped: int64")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);
REGISTER_KERNEL_BUILDER(Name("Ext>SeekSource").Device(tf::DEVICE_CPU),
                        SeekSourceOp);

REGISTER_OP("Ext>ReseedSource")
    .Input("state: variant")
    .Input("seed: int64")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);
REGISTER_KERNEL_BUILDER(Name("Ext>ReseedSource").Device(tf::DEVICE_CPU),
                        ReseedSourceOp);

}  // namespace tfdata_ext

namespace tensorflow {
REGISTER_UNARY_VARIANT_DECODE_FUNCTION(tfdata_ext::StateVariant,
                                       tfdata_ext::kTypeName);
}  // namespace tensorflow
