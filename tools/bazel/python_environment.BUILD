load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")

package(default_visibility = ["//visibility:public"])

exports_files(["built_for.json"])

cc_library(
    name = "libtensorflow",
    srcs = glob(["tensorflow/*.so.*"]),
    hdrs = glob(["tensorflow/include/**"]),
    defines = ["EIGEN_MAX_ALIGN_BYTES=64"],
    includes = ["tensorflow/include"],
)

cc_library(
    name = "libarrow",
    srcs = glob(["pyarrow/*.so.*"]),
    hdrs = glob(["pyarrow/include/**"]),
    includes = ["pyarrow/include"],
)

py_runtime(
    name = "runtime",
    interpreter_path = "{python}",
    python_version = "PY3",
    stub_shebang = "#!{python}",
)

py_runtime_pair(
    name = "runtimes",
    py3_runtime = ":runtime",
)

toolchain(
    name = "toolchain",
    toolchain = ":runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
