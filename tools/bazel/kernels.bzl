"""The targets of one folder of kernels/LAYER/."""

load(":tools/bazel/precompiled.bzl", "precompiled_header")

_COMMON_FLAGS = ["-DNDEBUG", "-fvisibility=hidden", "-Wno-sign-compare"]

# TensorFlow's headers need C++17 and Arrow's need C++20.
_FLAGS = {
    "core": ["-std=c++17", "-O3"],
    "arrow": ["-std=c++20"],
    "ops": ["-std=c++17"],
}

# Only the layer's own sources see these, so that no unit can include both.
_LIBRARIES = {
    "core": [],
    "arrow": ["@python_environment//:libarrow"],
    "ops": ["@python_environment//:libtensorflow"],
}

_PRECOMPILED = ["-include", "$(BINDIR)/tensorflow_header.h", "-Winvalid-pch"]

def tensorflow_header(name):
    """What each unit of ops includes first. Parsing it would take most of the unit's time."""
    precompiled_header(
        name = name,
        includes = [
            "tensorflow/core/framework/dataset.h",
            "tensorflow/core/framework/common_shape_fns.h",
        ],
        copts = _COMMON_FLAGS + _FLAGS["ops"],
        library = _LIBRARIES["ops"][0],
        visibility = ["//kernels/ops:__subpackages__"],
    )

def kernel_folder(users, deps = [], test_deps = []):
    """A library named as the folder, a test for each *_test.cc and a program for each *_fuzzer.cc.

    Args:
      users: The folders that may include this one, such as "ops/table". "ops" is all of a layer.
      deps: The folders that it includes.
      test_deps: Those that only its tests need.
    """
    _, layer, name = native.package_name().split("/")
    copts = _COMMON_FLAGS + _FLAGS[layer]
    visibility = ["//:__pkg__"] + ["//kernels/{}:__subpackages__".format(user) for user in users]
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc", "*_fuzzer.cc"]),
        hdrs = native.glob(["*.h"], exclude = ["*testing.h"]),
        copts = copts + (_PRECOMPILED if layer == "ops" else []),
        linkopts = ["-pthread"],
        linkstatic = True,
        alwayslink = True,  # Ops register themselves, and only Python calls the bridge.
        deps = ["//kernels/" + dep for dep in deps],
        implementation_deps = _LIBRARIES[layer] + (["//:tensorflow_header"] if layer == "ops" else []),
        visibility = visibility,
    )
    native.cc_library(
        name = "testing",
        testonly = True,
        hdrs = native.glob(["*testing.h"]),
        visibility = visibility,
    )
    for_tests = [name, "testing"] + _LIBRARIES[layer] + ["//kernels/" + dep for dep in test_deps]
    for_tests += ["//kernels/{}:testing".format(dep) for dep in deps]
    for source in native.glob(["*_test.cc"]):
        native.cc_test(
            name = source.removesuffix(".cc"),
            size = "medium",
            srcs = [source],
            copts = copts,
            deps = for_tests,
        )
    for source in native.glob(["*_fuzzer.cc"]):
        native.cc_test(
            name = source.removesuffix(".cc"),
            size = "enormous",
            srcs = [source],
            copts = copts,
            linkopts = ["-fsanitize=fuzzer"],
            tags = ["fuzzer"],
            deps = for_tests,
        )
