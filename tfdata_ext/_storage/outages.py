"""Waits out a local file system that fails for a moment, as the kernels do."""

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

import tensorflow as tf

from tfdata_ext._base import bridge
from tfdata_ext._base.errors import OUTAGES

if TYPE_CHECKING:
    from tfdata_ext._storage.location import Location

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")
_PAUSE_SECONDS = 0.05


def retried(
    read: Callable[Concatenate["Location", _Rest], _Result],
) -> Callable[Concatenate["Location", _Rest], _Result]:
    """For a function that opens a file and reads from it."""

    @functools.wraps(read)
    def retrying(file: "Location", /, *rest: _Rest.args, **named: _Rest.kwargs) -> _Result:
        start = time.monotonic()
        while True:
            try:
                return read(file, *rest, **named)
            except OSError as error:
                if error.errno not in OUTAGES:
                    raise
                if time.monotonic() - start >= bridge.call("local_patience_milliseconds")[0] / 1000:
                    message = f"{file}: {error.strerror}. Check the disk or mount, and try again."
                    raise tf.errors.UnavailableError(None, None, message) from None
            time.sleep(_PAUSE_SECONDS)

    return retrying
