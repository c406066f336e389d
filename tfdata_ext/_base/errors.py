"""Warnings, damage, and what a kernel says of a fault."""

import contextlib
import dataclasses
import errno
import os
import sys
import warnings
from collections.abc import Iterator

import pyarrow as pa
import tensorflow as tf

# TensorFlow calls the package back, as in `Dataset.apply`.
_LIBRARY_FOLDERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(tf.__file__) + os.sep,
)
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def warn(message: str) -> None:
    """Warns at the user's line, however deep in the package the doubt arose."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARY_FOLDERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@dataclasses.dataclass(frozen=True)
class Fault:
    """As Error in the kernels. `message` joins the other three, of which two may be empty."""

    place: str
    cause: str
    advice: str
    message: str


def fault_of(error: tf.errors.OpError) -> Fault:
    """The parts of a kernel's error. Any other error is all cause."""
    payloads = error.experimental_payloads
    parts = [payloads.get(f"tfdata_ext.{own.name}".encode()) for own in dataclasses.fields(Fault)]
    if None in parts:
        return Fault("", error.message, "", error.message)
    return Fault(*(part.decode() for part in parts))


@contextlib.contextmanager
def reporting_damage(place: object) -> Iterator[None]:
    """What cannot be read of a file is damage, unless the error shows another cause."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, MemoryError) as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise
        # The reason may quote the damaged bytes.
        reason = ascii(str(error).strip().rstrip("."))[1:-1][:500]
        if isinstance(error, MemoryError) or getattr(error, "errno", None) in _EXHAUSTED:
            message = f"{place}: {reason}. Free memory or file descriptors, and try again."
            raise tf.errors.ResourceExhaustedError(None, None, message) from None
        if isinstance(error, pa.ArrowNotImplementedError):
            raise ValueError(
                f"{place} holds what Arrow cannot read ({reason}). Cast or drop that column in "
                "the tool that wrote it."
            ) from None
        message = f"{place} is damaged: {reason}. Restore the file, or leave it out."
        raise tf.errors.DataLossError(None, None, message) from None
