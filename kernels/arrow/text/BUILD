load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops/text"],
    deps = ["arrow/base", "arrow/io", "core/base", "core/text"],
)
