"""setup.py beside other builds and versions of TensorFlow and pyarrow than the tested ones."""

import json
import os
import runpy
import subprocess
import sys
import venv
from pathlib import Path

import pyarrow as pa
import pytest
import setuptools
import tensorflow as tf

from tests.helpers import ROOT
from tfdata_ext._base import native

# The distribution's name and version, and what `tensorflow.__version__` is.
BUILDS = [
    ("tf_nightly", "2.23.0.dev20261026", "2.23.0-dev20261026"),
    ("tensorflow", "2.22.0rc1", "2.22.0-rc1"),
    ("tensorflow", "2.21.0+nv25.2", "2.21.0"),
    ("tensorflow_rocm", "2.20.0.570", "2.20.0"),
    ("intel_tensorflow", "0.0.1", "2.20.1"),
    (None, None, "2.22.0-selfbuilt"),
]


def install(folder, package, name, version, reported):
    """A package that has only a version."""
    (folder / package).mkdir()
    (folder / package / "__init__.py").write_text(f"__version__ = {reported!r}")
    if name:
        info = folder / f"{name}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (info / "RECORD").write_text(f"{package}/__init__.py,,\n")


def run_setup(folder, monkeypatch, *build, package="tensorflow"):
    """setup.py's names and its arguments to `setup`, beside that build of `package`."""
    install(folder, package, *build)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.delitem(sys.modules, package)
    arguments = {}
    monkeypatch.setattr(setuptools, "setup", arguments.update)
    return runpy.run_path(str(ROOT / "setup.py")), arguments


@pytest.mark.parametrize("name, version, reported", BUILDS)
def test_what_was_built_passes_the_check_on_import(tmp_path, monkeypatch, name, version, reported):
    script, arguments = run_setup(tmp_path, monkeypatch, name, version, reported)
    pins = [f"{name.replace('_', '-')}=={version}"] if name else []
    assert [own for own in arguments["install_requires"] if "==" in own] == [
        *pins,
        f"pyarrow=={pa.__version__}",
    ]
    (tmp_path / script["LIBRARY"]).touch()
    script["place_library"](tmp_path / script["LIBRARY"], tmp_path / "package")
    monkeypatch.setattr(native, "_FOLDER", tmp_path / "package")
    monkeypatch.setattr(tf, "__version__", reported)
    assert native._checked_versions()["tensorflow"] == reported
    monkeypatch.setattr(tf, "__version__", "2.23.0-dev20261027")
    with pytest.raises(ImportError, match="built for tensorflow"):
        native._checked_versions()


def test_a_build_without_libraries_says_so(tmp_path, monkeypatch):
    script, _ = run_setup(tmp_path, monkeypatch, *BUILDS[0])
    with pytest.raises(SystemExit, match=r"lacks libtensorflow_framework\.so\.2"):
        script["check_tensorflow_files"]()


@pytest.mark.parametrize(
    "package, version, message",
    [
        ("tensorflow", "2.19.1", r"needs tensorflow>=2\.20, but 2\.19\.1 is installed"),
        ("tensorflow", "2.9.0", r"needs tensorflow>=2\.20"),
        ("pyarrow", "22.0.0", r"needs pyarrow>=24\.0, but 22\.0\.0 is installed"),
        ("pyarrow", "27.0.0", "does not hold Arrow's libraries.*conda"),
    ],
)
def test_what_cannot_be_built_against_is_named_at_once(
    tmp_path, monkeypatch, package, version, message
):
    with pytest.raises(SystemExit, match=message):
        run_setup(tmp_path, monkeypatch, package, version, version, package=package)


def test_the_least_versions_are_those_that_are_tested(tmp_path, monkeypatch):
    script, _ = run_setup(tmp_path, monkeypatch, *BUILDS[0])
    tested = (ROOT / "requirements" / "older.txt").read_text()
    for package in script["PACKAGES"]:
        assert script["least"](package).replace(">=", "==") + "." in tested


@pytest.mark.slow
@pytest.mark.parametrize("build", BUILDS[:3])
def test_an_isolated_build_is_for_what_the_user_has_installed(tmp_path, build):
    venv.create(tmp_path / "env")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    install(packages, "tensorflow", *build)
    # As pip isolates a build: the user's packages are taken off the path, and setuptools is added.
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.path.remove({str(packages)!r})")
    for name in ("setuptools", "_distutils_hack"):
        (tmp_path / name).symlink_to(Path(setuptools.__file__).parent.with_name(name))
    code = """if True:
        import json, runpy, setuptools, sys
        setuptools.setup = lambda **own: print(json.dumps(own, default=str))
        runpy.run_path(sys.argv[1])
    """
    printed = subprocess.check_output(
        [tmp_path / "env/bin/python", "-c", code, ROOT / "setup.py"],
        env={**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONNOUSERSITE": "1"},
    )
    arguments = json.loads(printed)
    assert arguments["setup_requires"] == ["pyarrow>=24.0"]
    assert arguments["install_requires"][0] == f"{build[0].replace('_', '-')}=={build[1]}"


def test_kernels_that_do_not_load_say_how_to_build_again(tmp_path, monkeypatch):
    (tmp_path / "other.so").write_text("Built for something else.")
    monkeypatch.setattr(native, "_LIBRARY", tmp_path / "other.so")
    with pytest.raises(ImportError, match=r"(?s)do not load.*vendor.*--no-build-isolation"):
        native._load_ops()
