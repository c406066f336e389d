load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops/mix"],
    deps = ["core/base", "core/window", "ops/base", "ops/source"],
)
