load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops/timeseries"],
    deps = ["core/base"],
)
