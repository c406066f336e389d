load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["core/base", "core/order", "ops/base", "ops/source", "ops/window"],
)
