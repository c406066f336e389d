load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["core/parquet", "core/table", "arrow/table", "ops/mix", "ops/source"],
    deps = ["core/base"],
)
