load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["arrow/python", "ops/table"],
    deps = ["core/base"],
)
