load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["core/base", "core/window", "ops/base"],
)
