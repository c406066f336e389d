#include "kernels/ops/source/released_twin.h"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/ops/source/source_state.h"

namespace tfdata_ext {
namespace {

// It answers by Ext>AnswerReleased, before it returns.
using Planner = void (*)(int64_t ticket, int64_t batch_size,
                         bool drop_remainder, int64_t max_batches);

struct Exchange {
  std::atomic<Planner> planner = nullptr;
  // Held from a question to its answer.
  std::mutex asking;
  std::mutex mutex;
  tf::Tensor answer;
  int64_t last_ticket = 0;
  std::vector<int64_t> ended;
};

Exchange& TheExchange() {
  static auto* const exchange = new Exchange;
  return *exchange;
}

class OfferOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] {
                     const auto state = SourceState::From(ctx->input(0));
                     Exchange& exchange = TheExchange();
                     std::lock_guard lock(exchange.mutex);
                     state->set_offer(++exchange.last_ticket);
                     ctx->set_output(0, tf::Tensor(exchange.last_ticket));
                     ctx->set_output(1, ToTensor(exchange.ended));
                     exchange.ended.clear();
                   }));
  }
};

class AnswerOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    tf::Tensor answer = ctx->input(0);
    std::lock_guard lock(TheExchange().mutex);
    std::swap(TheExchange().answer, answer);
  }
};

REGISTER_OP("Ext>OfferReleased")
    .Input("state: variant")
    .Output("ticket: int64")
    // Of the offers whose states have been freed since the last call.
    .Output("ended: int64")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_KERNEL_BUILDER(Name("Ext>OfferReleased").Device(tf::DEVICE_CPU),
                        OfferOp);

REGISTER_OP("Ext>AnswerReleased")
    // A dataset, or why there is none.
    .Input("answer: T")
    .Attr("T: {variant, string}")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);
REGISTER_KERNEL_BUILDER(Name("Ext>AnswerReleased").Device(tf::DEVICE_CPU),
                        AnswerOp);

}  // namespace

extern "C" __attribute__((visibility("default"))) void
tfdata_ext_plan_released_by(Planner planner) {
  TheExchange().planner = planner;
}

tf::Tensor AskForReleasedTwin(int64_t ticket, Batching batching) {
  Exchange& exchange = TheExchange();
  std::lock_guard asking(exchange.asking);
  if (const Planner planner = exchange.planner) {
    planner(ticket, batching.batch_size, batching.drop_remainder,
            batching.max_batches);
  }
  std::lock_guard lock(exchange.mutex);
  const tf::Tensor answer = std::exchange(exchange.answer, {});
  if (answer.dtype() == tf::DT_VARIANT) return answer;
  const bool has_reason = answer.dtype() == tf::DT_STRING && answer.dims() == 0;
  throw Error(Error::kFailedPrecondition,
              "The checkpoint is from tfdata_ext 0.1, and its order cannot be "
              "planned (",
              has_reason ? answer.scalar<tf::tstring>()() : "no answer", ")")
      .Advise("Mend that and restore again, or start a new iterator.");
}

void EndOffer(int64_t ticket) {
  std::lock_guard lock(TheExchange().mutex);
  TheExchange().ended.push_back(ticket);
}

}  // namespace tfdata_ext
