load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = [],
    deps = ["arrow/base", "arrow/io", "arrow/table", "core/base", "core/keys", "core/table"],
)
