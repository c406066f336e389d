# The same library as setup.py makes. A layer can include only the headers of its `deps`, so
# this build also checks that core sees neither library, arrow no TensorFlow, and ops no Arrow.

COMMON_FLAGS = [
    "-DNDEBUG",
    "-fvisibility=hidden",
    "-Wno-sign-compare",
]

FLAGS = {
    "core": COMMON_FLAGS + [
        "-std=c++17",
        "-O3",
    ],
    "arrow": COMMON_FLAGS + ["-std=c++20"],
    "ops": COMMON_FLAGS + ["-std=c++17"],
}

TEST_FILES = [
    "kernels/*/*_fuzzer.cc",
    "kernels/*/*_test.cc",
    "kernels/*/*testing.h",
]

cc_library(
    name = "core",
    srcs = glob(
        ["kernels/core/*.cc"],
        exclude = TEST_FILES,
    ),
    hdrs = glob(
        ["kernels/core/*.h"],
        exclude = TEST_FILES,
    ),
    copts = FLAGS["core"],
    linkopts = ["-pthread"],
    linkstatic = True,
)

cc_library(
    name = "arrow",
    srcs = glob(
        ["kernels/arrow/*.cc"],
        exclude = TEST_FILES,
    ),
    hdrs = glob(
        ["kernels/arrow/*.h"],
        exclude = TEST_FILES,
    ),
    copts = FLAGS["arrow"],
    implementation_deps = ["@python_environment//:libarrow"],
    linkstatic = True,
    deps = [":core"],
    alwayslink = True,  # Only Python calls some of it.
)

cc_library(
    name = "ops",
    srcs = glob([
        "kernels/ops/*.cc",
        "kernels/ops/*.h",
    ]),
    copts = FLAGS["ops"],
    linkstatic = True,
    deps = [
        ":arrow",
        ":core",
        "@python_environment//:libtensorflow",
    ],
    alwayslink = True,  # Ops register themselves.
)

# This and the next have the names of the files that `make build` leaves in the checkout. A
# label means the rule before the file, so Bazel never uses those.
cc_binary(
    name = "tfdata_ext/libtfdata_ext.so",
    linkopts = ["-Wl,--no-undefined"],
    linkshared = True,
    deps = [":ops"],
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

cc_library(
    name = "testing",
    testonly = True,
    hdrs = glob(["kernels/*/*testing.h"]),
    deps = [":core"],
)

[
    cc_test(
        name = source.removeprefix("kernels/").removesuffix(".cc").replace("/", "_"),
        size = "small",
        timeout = "moderate",
        srcs = [source],
        copts = FLAGS[layer],
        deps = deps + [":testing"],
    )
    for layer, deps in {
        "core": [":core"],
        "arrow": [
            ":arrow",
            "@python_environment//:libarrow",
        ],
    }.items()
    for source in glob(["kernels/{}/*_test.cc".format(layer)])
]

PYTHON_TESTS = glob(["tests/test_*.py"])

# One target, so that TensorFlow starts once for each worker and not once for each file. To run
# some of it: --test_arg=-k --test_arg=window.
py_test(
    name = "python_test",
    size = "enormous",
    srcs = ["tools/bazel/run_pytest.py"] + glob(["tests/**/*.py"]),
    args = ["--numprocesses=2"] + PYTHON_TESTS,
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
            "kernels/**",
            "tests/fixtures/**",
        ],
        exclude = ["**/__pycache__/**"],
    ),
    legacy_create_init = False,
    main = "tools/bazel/run_pytest.py",
    tags = ["cpu:2"],
    deps = [":package"],
)
