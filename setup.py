"""Compiles the kernels against the TensorFlow and pyarrow that are there, or else the newest."""

import functools
import importlib.machinery
import importlib.metadata
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

LIBRARY = "libtfdata_ext.so"
# With the least version of each. `make test-older` builds against those.
PACKAGES = {"tensorflow": (2, 20), "pyarrow": (24, 0)}
# A release of these has the version that TensorFlow itself reports.
STOCK_DISTRIBUTIONS = ("tensorflow", "tensorflow-cpu")
TENSORFLOW_LIBRARIES = ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2")
COMMON_FLAGS = "-fPIC -DNDEBUG -fvisibility=hidden -Wall -Wno-sign-compare -Isource"
# TensorFlow's headers need C++17 and Arrow's need C++20, so no layer sees both.
LAYER_FLAGS = {
    "core": "-std=c++17 -O3",
    "arrow": "-std=c++20 -O2 -isystem pyarrow/include",
    "ops": "-std=c++17 -O2 -isystem tensorflow/include -DEIGEN_MAX_ALIGN_BYTES=64",
}
# Such as "thread". The library then loads only where the sanitizer's own is preloaded.
SANITIZER = os.environ.get("TFDATA_EXT_SANITIZER")
# Not ops: under a sanitizer, TensorFlow's headers lay out classes otherwise than its binary does.
for sanitized in ("core", "arrow") if SANITIZER else ():
    LAYER_FLAGS[sanitized] = f"-fsanitize={SANITIZER} -g1 {LAYER_FLAGS[sanitized]} -O1"
# Parsing these takes most of an op's time to compile, so it is done once.
PRECOMPILED = [
    "tensorflow/core/framework/dataset.h",
    "tensorflow/core/framework/common_shape_fns.h",
]


def users_environment() -> dict[str, str]:
    """This one, without the variables by which pip hides what is installed from a build."""
    hiding = ("PYTHONPATH", "PYTHONNOUSERSITE")
    return {name: value for name, value in os.environ.items() if name not in hiding}


@functools.cache
def users_path() -> list[str]:
    command = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.path))"]
    printed = subprocess.check_output(command, env=users_environment(), text=True)
    return json.loads(printed.splitlines()[-1])


def find_package(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    spec = spec or importlib.machinery.PathFinder.find_spec(name, users_path())
    return Path(spec.origin).parent if spec and spec.origin else None


def package_folder(name: str) -> Path:
    return find_package(name) or sys.exit(
        f"tfdata_ext compiles against {name}, which is not installed. "
        f"Run `pip install {name}`, or leave out --no-build-isolation."
    )


@functools.cache
def owners(package: str) -> dict[str, str]:
    """The versions of the distributions that installed this package, whatever they are called."""
    beside = importlib.metadata.distributions(path=[str(package_folder(package).parent)])
    record = f"\n{package}/__init__.py,"
    return {
        re.sub("[-_.]+", "-", own.metadata["Name"]).lower(): own.version
        for own in beside
        if record in "\n" + (own.read_text("RECORD") or "") or own.metadata["Name"] == package
    }


@functools.cache
def reported_version(package: str) -> str:
    """What `__version__` will be on import. For a nightly or vendor build, pip has another."""
    if len(owners(package)) == 1:
        ((name, version),) = owners(package).items()
        if name in (*STOCK_DISTRIBUTIONS, "pyarrow") and re.fullmatch(r"\d+\.\d+\.\d+", version):
            return version
    command = [sys.executable, "-c", f"import {package}; print({package}.__version__)"]
    environment = None if importlib.util.find_spec(package) else users_environment()
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)
    if result.returncode:
        sys.exit(f"tfdata_ext compiles against {package}, which fails to import: see above.")
    return result.stdout.split()[-1]


def pins(package: str) -> list[str]:
    """Empty if pip did not install the package, so that it does not replace it either."""
    return [f"{name}=={version}" for name, version in owners(package).items()]


def least(package: str) -> str:
    return "{}>={}.{}".format(package, *PACKAGES[package])


def check_version(package: str) -> None:
    version = reported_version(package)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < PACKAGES[package]:
        sys.exit(
            f"tfdata_ext needs {least(package)}, but {version} is installed in "
            f"{package_folder(package).parent}. Run `pip install '{least(package)}'`, or install "
            "into a new environment."
        )


def arrow_libraries() -> list[str]:
    folder = package_folder("pyarrow")
    found = [sorted(folder.glob(f"lib{name}.so.*")) for name in ("arrow", "parquet")]
    if not all(found) or not (folder / "include" / "arrow" / "api.h").exists():
        sys.exit(
            f"tfdata_ext cannot be compiled against the pyarrow in {folder}, which does not hold "
            "Arrow's libraries and headers. Those of conda and of Linux distributions use the "
            "system's. Remove it (`conda remove --force pyarrow pyarrow-core`), and run "
            "`pip install pyarrow`."
        )
    # From pyarrow 26 on, S3's client is a library of its own.
    found.append(sorted(folder.glob("libarrow_s3.so.*")))
    return [own[0].name for own in found if own]


def check_tensorflow_files() -> None:
    folder = package_folder("tensorflow")
    needed = [*TENSORFLOW_LIBRARIES, f"include/{PRECOMPILED[0]}"]
    if missing := [name for name in needed if not (folder / name).exists()]:
        sys.exit(
            f"tfdata_ext cannot be compiled against the TensorFlow in {folder}, which lacks "
            f"{', '.join(missing)}. Install a build for Linux that has its headers and shared "
            "libraries, as `pip install tensorflow` does."
        )


def find_program(command: str, advice: str) -> list[str]:
    program, *arguments = shlex.split(command)
    # An environment that is not activated has its programs beside the interpreter.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    found = shutil.which(program, path=path)
    if found is None:
        sys.exit(f"tfdata_ext needs `{program}` to compile its kernels. {advice}")
    return [found, *arguments]


def ninja_script(compiler: list[str], sources: list[str]) -> str:
    libraries = [f"tensorflow/{name}" for name in TENSORFLOW_LIBRARIES]
    libraries += [f"pyarrow/{name}" for name in arrow_libraries()]
    libraries += [f"-fsanitize={SANITIZER}"] if SANITIZER else []
    lines = [
        f"cxx = {shlex.join(compiler)}",
        "rule compile",
        f"  command = $cxx {COMMON_FLAGS} $flags -MMD -MF $out.d -c $in -o $out",
        "  description = compile $in",
        "  depfile = $out.d",
        "  deps = gcc",
        "rule link",
        # No run path: the package imports both libraries, wherever they are, before it loads.
        f"  command = $cxx -shared -Wl,--no-undefined $in {' '.join(libraries)} -o $out",
        "  description = link $out",
        "build tensorflow.h.gch: compile tensorflow.h",
        f"  flags = {LAYER_FLAGS['ops']} -x c++-header",
    ]
    for source in sources:
        layer = Path(source).parts[1]
        needs, flags = (
            ("| tensorflow.h.gch", "-include tensorflow.h") if layer == "ops" else ("", "")
        )
        lines.append(f"build {source}.o: compile source/{source} {needs}")
        lines.append(f"  flags = {LAYER_FLAGS[layer]} {flags}")
    # The linker keeps the first copy of an inline function, which must then not be one of ops.
    linked = sorted(sources) if SANITIZER else sources
    lines.append(f"build {LIBRARY}: link {' '.join(f'{source}.o' for source in linked)}")
    return "\n".join(lines) + "\n"


def place_library(library: Path, package: Path) -> None:
    package.mkdir(parents=True, exist_ok=True)
    # A running process may have the old library mapped, so never write into it.
    (package / LIBRARY).unlink(missing_ok=True)
    shutil.copy(library, package)
    versions = {name: reported_version(name) for name in PACKAGES}
    (package / "built_for.json").write_text(json.dumps(versions))


class BuildKernels(build_ext):
    """Runs ninja, which compiles in parallel and only what changed."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def run(self) -> None:
        compiler = find_program(
            os.environ.get("CXX", "g++"),
            "Install g++ 11 or later (`apt install g++`), or set CXX to a C++20 compiler.",
        )
        ninja = find_program("ninja", "Run `pip install ninja`.")
        check_tensorflow_files()
        # Two builds of one version must not share objects.
        builds = [
            pin.removeprefix(f"{name}==")
            for name in PACKAGES
            for pin in pins(name) or [reported_version(name)]
        ]
        folder = Path("build", "-".join(["kernels", *builds]).replace("==", "-"))
        folder.mkdir(parents=True, exist_ok=True)
        # Links keep commands the same across pip's temporary environments, and keep this
        # machine's paths out of the library.
        links = {name: package_folder(name) for name in PACKAGES}
        for name, target in {**links, "source": Path("../..")}.items():
            (folder / name).unlink(missing_ok=True)
            (folder / name).symlink_to(target)
        header = folder / "tensorflow.h"
        includes = "".join(f'#include "{name}"\n' for name in PRECOMPILED)
        if not header.exists() or header.read_text() != includes:
            header.write_text(includes)
        (folder / "build.ninja").write_text(ninja_script(compiler, self.extensions[0].sources))
        jobs = len(os.sched_getaffinity(0))
        if subprocess.run([*ninja, "-C", folder, f"-j{jobs}", "-k0"]).returncode:
            sys.exit("The kernels did not compile: see the compiler's message above.")

        # Python that is started in the checkout imports it, and not what pip installed.
        place_library(folder / LIBRARY, Path("tfdata_ext"))
        if not self.inplace:
            place_library(folder / LIBRARY, Path(self.build_lib, "tfdata_ext"))


SOURCES = [
    str(path)
    for layer in ("ops", "arrow", "core")  # Slowest first.
    for path in sorted(Path("kernels", layer).glob("*/*.cc"))
    if not path.stem.endswith(("_test", "_fuzzer"))
]

INSTALLED = [name for name in PACKAGES if find_package(name)]
# Before pip fetches or compiles anything.
for installed in INSTALLED:
    check_version(installed)
if "pyarrow" in INSTALLED:
    arrow_libraries()

setup(
    ext_modules=[Extension("tfdata_ext.libtfdata_ext", SOURCES)],
    cmdclass={"build_ext": BuildKernels},
    setup_requires=[least(name) for name in PACKAGES if name not in INSTALLED],
    install_requires=[
        *(pin for name in INSTALLED for pin in pins(name)),
        "numpy",
        "pyyaml",
        "tzdata",
    ],
)
