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
# As IsOutage in the kernels: what a network file system gives while it does not answer.
OUTAGES = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EHOSTDOWN, errno.EAGAIN)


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
def parsing(what: str) -> Iterator[None]:
    """For just the lines that take a file's JSON apart. It raises for `reporting_damage`."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise pa.ArrowInvalid(f"{what} is malformed ({type(error).__name__}: {error})") from None


@contextlib.contextmanager
def reporting_damage(place: object) -> Iterator[None]:
    """What Arrow cannot read of a file is damage, unless the error shows another cause."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, MemoryError) as error:
        # Arrow's own complaints have no number. A damaged offset may give EINVAL.
        number = getattr(error, "errno", None)
        if isinstance(error, FileNotFoundError | PermissionError):
            raise
        if number not in (None, errno.EINVAL, *_EXHAUSTED):
            raise
        # The reason may quote the damaged bytes.
        reason = ascii(str(error).strip().rstrip("."))[1:-1][:500]
        if isinstance(error, MemoryError) or number in _EXHAUSTED:
            message = f"{place}: {reason}. Free memory or file descriptors, and try again."
            raise tf.errors.ResourceExhaustedError(None, None, message) from None
        if isinstance(error, pa.ArrowNotImplementedError):
            raise ValueError(
                f"{place} holds what Arrow cannot read ({reason}). Cast or drop that column in "
                "the tool that wrote it."
            ) from None
        message = f"{place} is damaged: {reason}. Restore the file, or leave it out."
        raise tf.errors.DataLossError(None, None, message) from None
