"""Tells the kernels of each change to `os.environ`. Their environment.h says why."""

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

from tfdata_ext._base.native import library

# This kind of function keeps the GIL, so that changes come one at a time.
_prepare = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)(
    ("tfdata_ext_prepare_to_change_variable", library)
)


def _announced(change: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(change)
    def announce(name: Any, /, *value: Any) -> None:
        key, *text = map(os.fsencode, (name, *value))
        if key and b"=" not in key and b"\0" not in b"".join([key, *text]):  # Or it is refused.
            _prepare(key, text[0] if text else None)
        change(name, *value)

    return announce


def watch_environment() -> None:
    # An audit hook would do without this, but would slow every `id()` in the process.
    os.putenv, os.unsetenv = _announced(os.putenv), _announced(os.unsetenv)
