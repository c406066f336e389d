// Ext>WindowMoments: the centers and scales that Ext>TimeseriesDataset uses.

#include "kernels/ops/base/guard.h"
#include "kernels/ops/timeseries/scaled_columns.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tfdata_ext {
namespace {

class WindowMomentsOp : public tf::OpKernel {
 public:
  explicit WindowMomentsOp(tf::OpKernelConstruction* ctx) : OpKernel(ctx) {
    OP_REQUIRES_OK(ctx, ctx->GetAttr("size", &cut_.count));
    OP_REQUIRES_OK(ctx, ctx->GetAttr("stride", &cut_.stride));
  }

  void Compute(tf::OpKernelContext* ctx) override {
    OP_REQUIRES_OK(ctx, Guarded([&] { Run(ctx); }));
  }

 private:
  void Run(tf::OpKernelContext* ctx) const {
    const tf::Tensor& column = ctx->input(0);
    CheckScalable(column);
    const auto starts = ctx->input(1).flat<int64_t>();
    const auto series_starts = ctx->input(2).flat<int64_t>();
    Require(starts.size() == series_starts.size(),
            "starts and series_starts must have one length.");
    const int64_t last_start = LastStart(column, cut_);
    std::vector<SeriesWindow> windows(starts.size());
    for (int64_t i = 0; i < starts.size(); ++i) {
      Require(kEarliestStart <= starts(i) && starts(i) <= last_start &&
                  0 <= series_starts(i) &&
                  series_starts(i) < column.dim_size(0),
              "Window ", i, " does not fit the column.");
      windows[i] = {starts(i), series_starts(i)};
    }
    std::vector<double> centers, scales;
    for (const Moments& moments : MomentsOf(column, cut_, windows)) {
      centers.push_back(moments.center);
      scales.push_back(moments.scale);
    }
    ctx->set_output(0, ToTensor(centers));
    ctx->set_output(1, ToTensor(scales));
  }

  Cut cut_ = {};
};

REGISTER_OP("Ext>WindowMoments")
    .Input("column: T")
    // For each window, as SeriesWindow.
    .Input("starts: int64")
    .Input("series_starts: int64")
    .Output("centers: double")
    .Output("scales: double")
    .Attr("T: {float, double}")
    .Attr("size: int >= 1")
    .Attr("stride: int >= 1")
    .SetShapeFn(tf::shape_inference::UnknownShape);

REGISTER_KERNEL_BUILDER(Name("Ext>WindowMoments").Device(tf::DEVICE_CPU),
                        WindowMomentsOp);

}  // namespace
}  // namespace tfdata_ext
