# Not "tfdata_ext": a test's folder of that name would hide the Python package.
workspace(name = "tfdata_ext_workspace")

load("//:tools/bazel/native_rules.bzl", "native_rules")
load("//:tools/bazel/python_environment.bzl", "python_environment")

# TensorFlow, pyarrow and the interpreter: those of $TFDATA_EXT_PYTHON, else .venv, else python3.
python_environment(name = "python_environment")

register_toolchains("@python_environment//:toolchain")

# Bazel's own toolchains load these two. Defined here, they need no download.
native_rules(
    name = "rules_cc",
    package = "cc",
    rules = [
        "cc_binary",
        "cc_library",
        "cc_toolchain",
        "cc_toolchain_suite",
    ],
)

native_rules(
    name = "rules_java",
    package = "java",
    rules = [
        "java_binary",
        "java_import",
        "java_library",
        "java_runtime",
        "java_toolchain",
    ],
)
