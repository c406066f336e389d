# The same library as setup.py makes. Each folder of kernels/ says in its BUILD who may include it.

load(":tools/bazel/kernels.bzl", "tensorflow_header")

tensorflow_header(name = "tensorflow_header")

# This and the next have the names of the files that `make build` leaves in the checkout. A
# label means the rule before the file, so Bazel never uses those.
cc_binary(
    name = "tfdata_ext/libtfdata_ext.so",
    linkopts = ["-Wl,--no-undefined"],
    linkshared = True,
    deps = ["//" + folder for folder in subpackages(include = ["kernels/*/*"])],
)

genrule(
    name = "built_for",
    srcs = ["@python_environment//:built_for.json"],
    outs = ["tfdata_ext/built_for.json"],
    cmd = "cp $< $@",
)

py_library(
    name = "package",
    srcs = glob(["tfdata_ext/**/*.py"]),
    data = [
        "tfdata_ext/py.typed",
        ":built_for",
        ":tfdata_ext/libtfdata_ext.so",
    ],
    visibility = ["//visibility:public"],
)

PYTHON_TESTS = {
    "python_test": glob(["tests/**/test_*.py"]),
    # For when `make test` has run the rest: every kind of op, and what a sandbox could upset.
    "python_smoke_test": glob(["tests/released/test_*.py"]) + [
        "tests/huggingface/test_huggingface.py",
        "tests/project/test_harness.py",
    ],
}

# Few targets, so that TensorFlow starts once for each worker and not once for each file. To run
# some of one: --test_arg=-k --test_arg=window.
[
    py_test(
        name = name,
        size = "enormous",
        srcs = ["tools/bazel/run_pytest.py"] + glob(["tests/**/*.py"]),
        args = ["--numprocesses=2"] + files,
        data = [
            "MANIFEST.in",
            "Makefile",
            "pyproject.toml",
            "setup.py",
        ] + glob(
            [
                "*.md",
                "LICENSE*",
                "benchmarks/**",
                "docs/**",
                "examples/**",
                "requirements/*",
                "tests/**/*.c",
                "tests/fixtures/**",
            ],
            exclude = ["**/__pycache__/**"],
        ),
        legacy_create_init = False,
        main = "tools/bazel/run_pytest.py",
        tags = [
            "cpu:2",
            name,
        ],
        deps = [":package"],
    )
    for name, files in PYTHON_TESTS.items()
]
