// Decodes one image of a column. A graph cannot catch the error of a stock
// decoder to add the column and the row, so this op runs those kernels itself.

#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "kernels/ops/base/guard.h"
#include "kernels/ops/base/tensors.h"
#include "kernels/ops/huggingface/bmp.h"
#include "kernels/ops/huggingface/orientation.h"
#include "tensorflow/core/framework/node_def_builder.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tfdata_ext {
namespace {

// One of TensorFlow's own kernels, from a string to one tensor.
class StockKernel {
 public:
  StockKernel() = default;
  StockKernel(tf::OpKernelConstruction* ctx, tf::NodeDefBuilder& builder) {
    tf::NodeDef node;
    ThrowIfError(builder.Input("input", 0, tf::DT_STRING).Finalize(&node));
    absl::Status status;
    kernel_ =
        tf::CreateOpKernel(tf::DEVICE_CPU, ctx->device(), tf::cpu_allocator(),
                           node, ctx->graph_def_version(), &status);
    ThrowIfError(status);
  }

  absl::StatusOr<tf::Tensor> Run(tf::OpKernelContext* outer,
                                 tf::Tensor input) const {
    const tf::TensorValue inputs[] = {tf::TensorValue(&input)};
    const tf::AllocatorAttributes output;
    tf::OpKernelContext::Params params;
    params.device = outer->device();
    params.op_kernel = kernel_.get();
    params.inputs = inputs;
    params.output_attr_array = &output;
    tf::OpKernelContext ctx(&params, 1);
    kernel_->Compute(&ctx);
    if (!ctx.status().ok()) return ctx.status();
    return *ctx.mutable_output(0);
  }

 private:
  std::unique_ptr<tf::OpKernel> kernel_;
};

std::string_view TextOf(const tf::Tensor& tensor) {
  Require(tensor.dims() == 0, "an image that is not one string");
  return tensor.scalar<tf::tstring>()();
}

// A PNG of 16-bit grey, such as a depth map, has nothing to spare in its low
// byte.
bool IsWidePng(std::string_view file) {
  return file.size() > 25 && file[24] == 16 && file[25] == 0;
}

tf::Tensor Upright(tf::OpKernelContext* ctx, tf::Tensor image,
                   Orientation orientation) {
  if (orientation.is_upright()) return image;
  const int64_t height = image.dim_size(0), width = image.dim_size(1);
  const int64_t channels = image.dim_size(2);
  const bool swaps = orientation.swaps_axes();
  tf::Tensor upright =
      Allocate(ctx->get_allocator({}), image.dtype(),
               {swaps ? width : height, swaps ? height : width, channels});
  orientation.Turn(static_cast<const char*>(image.data()), height, width,
                   channels * tf::DataTypeSize(image.dtype()),
                   static_cast<char*>(upright.data()));
  return upright;
}

// Gives the image as `pixels`, or as `wide_pixels`. The other is empty.
class DecodeImageOp : public tf::OpKernel {
 public:
  explicit DecodeImageOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("column", &column_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("allow_wide", &allow_wide_));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("upright", &upright_));
    OP_REQUIRES_OK(ctx, Guarded([&] { MakeKernels(ctx); }));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { DecodeNamingThePlace(ctx); }));
  }

 private:
  void MakeKernels(tf::OpKernelConstruction* ctx) {
    tf::NodeDefBuilder read(name(), "ReadFile"), jpeg(name(), "DecodeJpeg"),
        wide_png(name(), "DecodePng"), other(name(), "DecodeImage");
    read_ = {ctx, read};
    // The method that Pillow uses, so that pixels equal those of `datasets`.
    jpeg_ = {ctx, jpeg.Attr("dct_method", "INTEGER_ACCURATE")};
    wide_png_ = {ctx, wide_png.Attr("dtype", tf::DT_UINT16)};
    other_ = {ctx, other.Attr("expand_animations", false)};
  }

  void DecodeNamingThePlace(tf::OpKernelContext* ctx) const {
    const std::string place(TextOf(ctx->input(2)));
    try {
      const tf::Tensor file = Contents(ctx);
      tf::Tensor image = Decode(ctx, file);
      if (upright_) image = Upright(ctx, image, Orientation::Of(TextOf(file)));
      const int used = image.dtype() == tf::DT_UINT16;
      ctx->set_output(used, image);
      tf::Tensor* unused = nullptr;
      ThrowIfError(ctx->allocate_output(1 - used, {0, 0, 0}, &unused));
    } catch (const Error& error) {
      if (error.code() == Error::kResourceExhausted) throw;
      throw Error(error.code(), "Column `", column_, "` has ", error.cause())
          .At(place)
          .Advise(error.advice().empty() ? "Replace it, or filter its row out."
                                         : error.advice());
    }
  }

  tf::Tensor Contents(tf::OpKernelContext* ctx) const {
    if (!TextOf(ctx->input(0)).empty()) return ctx->input(0);
    const auto read = read_.Run(ctx, ctx->input(1));
    if (absl::IsNotFound(read.status())) {
      throw Error(Error::kNotFound, "the path of an image that is not there")
          .Advise("Restore the file, or filter its row out.");
    }
    ThrowIfError(read.status());
    return *read;
  }

  tf::Tensor Decode(tf::OpKernelContext* ctx, const tf::Tensor& bytes) const {
    const std::string_view file = TextOf(bytes);
    const auto decoded = [&](const StockKernel& kernel, const char* format) {
      const auto image = kernel.Run(ctx, bytes);
      if (absl::IsResourceExhausted(image.status())) {
        ThrowIfError(image.status());
      }
      Require(image.ok(), "a ", format,
              " image that is damaged, cut short or of a rare kind");
      return *image;
    };
    if (absl::StartsWith(file, "\xff\xd8\xff")) return decoded(jpeg_, "JPEG");
    if (absl::StartsWith(file, "\x89PNG")) {
      if (!IsWidePng(file)) return decoded(other_, "PNG");
      if (allow_wide_) return decoded(wide_png_, "PNG");
      throw Error(Error::kInvalidArgument, "a 16-bit image")
          .Advise("Select it by Column(..., dtype=tf.uint16).");
    }
    if (absl::StartsWith(file, "GIF8")) return decoded(other_, "GIF");
    if (absl::StartsWith(file, "RIFF") && file.size() >= 12 &&
        file.substr(8, 4) == "WEBP") {
      return decoded(other_, "WebP");
    }
    if (absl::StartsWith(file, "BM")) {
      const Bmp bmp(file);
      tf::Tensor image = Allocate(ctx->get_allocator({}), tf::DT_UINT8,
                                  {bmp.height(), bmp.width(), bmp.channels()});
      bmp.Decode(image.flat<uint8_t>().data());
      return image;
    }
    throw Error(Error::kInvalidArgument,
                "an image that is no JPEG, PNG, GIF, BMP or WebP")
        .Advise("Convert it, or filter it out.");
  }

  std::string column_;
  bool allow_wide_ = false;
  bool upright_ = false;
  StockKernel read_, jpeg_, wide_png_, other_;
};

// `path` is read where `contents` is empty. `place` starts each message.
// Only stored graphs lack `upright`, which turns an image as its EXIF says.
REGISTER_OP("Ext>DecodeImage")
    .Input("contents: string")
    .Input("path: string")
    .Input("place: string")
    .Attr("column: string")
    .Attr("allow_wide: bool = false")
    .Attr("upright: bool = false")
    .Output("pixels: uint8")
    .Output("wide_pixels: uint16")
    .SetShapeFn([](tf::shape_inference::InferenceContext* c) {
      for (int i : {0, 1}) c->set_output(i, c->UnknownShapeOfRank(3));
      return absl::OkStatus();
    });
REGISTER_KERNEL_BUILDER(Name("Ext>DecodeImage").Device(tf::DEVICE_CPU),
                        DecodeImageOp);

}  // namespace
}  // namespace tfdata_ext
