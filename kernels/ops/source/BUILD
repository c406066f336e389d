load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops/mix", "ops/table", "ops/text", "ops/timeseries", "ops/window"],
    deps = ["arrow/io", "arrow/table", "core/base", "core/order", "ops/base"],
)
