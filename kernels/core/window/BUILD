load("//:tools/bazel/kernels.bzl", "kernel_folder")

kernel_folder(
    users = ["ops/window"],
    deps = ["core/base"],
)
