load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["core/base", "core/timeseries", "ops/base", "ops/source"],
)
