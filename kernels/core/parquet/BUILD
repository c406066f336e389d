load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["arrow/table"],
    deps = ["core/base", "core/order"],
)
