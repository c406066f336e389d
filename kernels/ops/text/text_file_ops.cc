// The ops that look into one text file while a dataset is made.

#include <memory>
#include <string>
#include <utility>

#include "kernels/arrow/text/byte_stream.h"
#include "kernels/core/text/line_splitter.h"
#include "kernels/ops/base/kernel_dataset.h"

namespace tfdata_ext {
namespace {

// The text of the file that an op's inputs name, until the op is cancelled.
class InputText : public ByteSource {
 public:
  explicit InputText(tf::OpKernelContext* ctx)
      : ctx_(ctx),
        source_(
            OpenText({Text("path"), Text("compression"), Text("encoding")})) {}

  size_t Read(char* out, size_t capacity) override {
    ThrowIfCancelled(ctx_->cancellation_manager());
    return source_->Read(out, capacity);
  }

 private:
  std::string Text(const char* name) const {
    tf::tstring value;
    ThrowIfError(tf::data::ParseScalarArgument(ctx_, name, &value));
    return value;
  }

  tf::OpKernelContext* const ctx_;
  const std::unique_ptr<ByteSource> source_;
};

class CountLineEndingsOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { Count(ctx); }));
  }

 private:
  void Count(tf::OpKernelContext* ctx) const {
    std::string newline;
    ThrowIfError(tf::GetNodeAttr(def(), "newline", &newline));
    LineSplitter splitter(std::make_unique<InputText>(ctx), {},
                          NewlineNamed(newline));
    std::string_view line;
    while (splitter.Next(&line) != LineSplitter::kEnd) continue;
    const int64_t counts[] = {splitter.position().lines, splitter.line_feeds(),
                              splitter.lone_crs(), splitter.first_lone_cr()};
    for (int i = 0; i < ctx->num_outputs(); ++i) {
      ctx->set_output(i, tf::Tensor(counts[i]));
    }
  }
};

class ReadTextStartOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { Read(ctx); }));
  }

 private:
  static void Read(tf::OpKernelContext* ctx) {
    InputText text(ctx);
    char start[1024];
    size_t size = 0;
    while (size < sizeof(start)) {
      const size_t more = text.Read(start + size, sizeof(start) - size);
      if (more == 0) break;
      size += more;
    }
    ctx->set_output(0, tf::Tensor(tf::tstring(start, size)));
  }
};

absl::Status ScalarOutputs(tf::shape_inference::InferenceContext* ctx) {
  for (int i = 0; i < ctx->num_outputs(); ++i)
    ctx->set_output(i, ctx->Scalar());
  return absl::OkStatus();
}

#define REGISTER_TEXT_FILE_OP(name) \
  REGISTER_OP(name)                 \
      .Input("path: string")        \
      .Input("compression: string") \
      .Input("encoding: string")    \
      .SetIsStateful()              \
      .SetShapeFn(ScalarOutputs)

REGISTER_TEXT_FILE_OP("Ext>CountLineEndings")
    .Output("lines: int64")
    .Output("line_feeds: int64")
    .Output("lone_crs: int64")
    .Output("first_lone_cr: int64")
    .Attr("newline: string = ''");
REGISTER_KERNEL_BUILDER(Name("Ext>CountLineEndings").Device(tf::DEVICE_CPU),
                        CountLineEndingsOp);

REGISTER_TEXT_FILE_OP("Ext>ReadTextStart").Output("start: string");
REGISTER_KERNEL_BUILDER(Name("Ext>ReadTextStart").Device(tf::DEVICE_CPU),
                        ReadTextStartOp);

}  // namespace
}  // namespace tfdata_ext
