load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["arrow/table", "core/base", "core/table", "ops/base", "ops/source"],
)
