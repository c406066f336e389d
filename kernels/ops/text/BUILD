load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["arrow/text", "core/base", "core/text", "ops/base", "ops/source"],
)
