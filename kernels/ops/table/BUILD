load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["arrow/table", "core/base", "core/keys", "core/table", "ops/base", "ops/source"],
)
