load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["arrow", "ops/base"],
    deps = ["core/base"],
)
