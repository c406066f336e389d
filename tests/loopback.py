"""Keeps TensorFlow's servers, which listen on every interface, to 127.0.0.1."""

import contextlib
import socket
import tempfile
from pathlib import Path

import pytest

from tests.helpers import c_library


def is_confined():
    with socket.socket() as probe:
        probe.bind(("", 0))
        return probe.getsockname()[0] == "127.0.0.1"


@contextlib.contextmanager
def confined_children():
    """It holds for the processes that are started meanwhile, such as pytest's workers."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        library = c_library(Path(__file__).with_suffix(".c"), folder)
        patch.setenv("LD_PRELOAD", library, prepend=":")
        yield
