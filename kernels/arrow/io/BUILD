load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["arrow", "ops/source"],
    deps = ["arrow/base", "core/base"],
)
