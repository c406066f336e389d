load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops/table", "ops/text", "ops/timeseries"],
    deps = ["arrow/io", "arrow/table", "core/base", "core/order", "ops/base"],
)
