load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["core", "arrow", "ops"],
)
