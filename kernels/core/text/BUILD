load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["arrow/text", "ops/text"],
    deps = ["core/base"],
)
