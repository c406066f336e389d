"""Nightly and vendor builds of TensorFlow, whose packages have other names and versions."""

import runpy
import sys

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
    ("tensorflow", "2.17.0+nv25.2", "2.17.0"),
    ("tensorflow_rocm", "2.13.0.570", "2.13.0"),
    ("intel_tensorflow", "0.0.1", "2.15.0"),
    (None, None, "2.22.0-selfbuilt"),
]


def run_setup(folder, monkeypatch, name, version, reported):
    """setup.py's names and its arguments to `setup`, with a TensorFlow that has only a version."""
    (folder / "tensorflow").mkdir()
    (folder / "tensorflow" / "__init__.py").write_text(f"__version__ = {reported!r}")
    if name:
        info = folder / f"{name}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (info / "RECORD").write_text("tensorflow/__init__.py,,\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.delitem(sys.modules, "tensorflow")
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


def test_kernels_that_do_not_load_say_how_to_build_again(tmp_path, monkeypatch):
    (tmp_path / "other.so").write_text("Built for something else.")
    monkeypatch.setattr(native, "_LIBRARY", tmp_path / "other.so")
    with pytest.raises(ImportError, match=r"(?s)do not load.*vendor.*--no-build-isolation"):
        native._load_ops()
