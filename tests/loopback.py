"""Keeps TensorFlow's servers, which listen on every interface, to 127.0.0.1."""

import contextlib
import os
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def is_confined():
    with socket.socket() as probe:
        probe.bind(("", 0))
        return probe.getsockname()[0] == "127.0.0.1"


@contextlib.contextmanager
def confined_children():
    """It holds for the processes that are started meanwhile, such as pytest's workers."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        source, library = Path(__file__).with_suffix(".c"), Path(folder, "loopback.so")
        compiler = shlex.split(os.environ.get("CXX") or "g++")
        subprocess.run([*compiler, "-xc", "-shared", "-fPIC", source, "-o", library], check=True)
        patch.setenv("LD_PRELOAD", str(library), prepend=":")
        yield
