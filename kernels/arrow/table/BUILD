load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["arrow/python", "ops/source", "ops/table"],
    deps = ["arrow/base", "arrow/io", "core/base", "core/order", "core/parquet", "core/table"],
)
