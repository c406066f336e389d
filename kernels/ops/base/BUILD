load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops"],
    deps = ["arrow/base", "core/base"],
)
