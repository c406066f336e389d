"""Calls the kernels' plain C functions, while a dataset is made."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.native import library

_OP_ERRORS = {
    tf.errors.INVALID_ARGUMENT: tf.errors.InvalidArgumentError,
    tf.errors.NOT_FOUND: tf.errors.NotFoundError,
    tf.errors.PERMISSION_DENIED: tf.errors.PermissionDeniedError,
    tf.errors.RESOURCE_EXHAUSTED: tf.errors.ResourceExhaustedError,
    tf.errors.FAILED_PRECONDITION: tf.errors.FailedPreconditionError,
    tf.errors.UNAVAILABLE: tf.errors.UnavailableError,
}


class _Reply(ctypes.Structure):
    """As Reply in the kernels."""

    _fields_ = (
        ("code", ctypes.c_int64),
        ("place", ctypes.c_char_p),
        ("cause", ctypes.c_char_p),
        ("advice", ctypes.c_char_p),
        ("message", ctypes.c_char_p),
        ("numbers", ctypes.POINTER(ctypes.c_int64)),
        ("count", ctypes.c_int64),
    )


def call(name: str, *arguments: Any) -> np.ndarray:
    """The numbers that `tfdata_ext_NAME` gives. Damage is raised for `reporting_damage`."""
    function = getattr(library, f"tfdata_ext_{name}")
    function.restype = ctypes.POINTER(_Reply)
    reply = function(*arguments).contents
    if reply.code == tf.errors.DATA_LOSS:
        raise pa.ArrowInvalid(reply.cause.decode())
    if reply.code == tf.errors.UNIMPLEMENTED:
        raise pa.ArrowNotImplementedError(reply.cause.decode())
    if reply.code:
        parts = ("place", "cause", "advice", "message")
        payloads = {f"tfdata_ext.{part}".encode(): getattr(reply, part) for part in parts}
        raise _OP_ERRORS[reply.code](None, None, reply.message.decode(), payloads)
    return np.array(reply.numbers[: reply.count], np.int64)


def strings(texts: Sequence[str]) -> ctypes.Array:
    """An array that ends with a null pointer."""
    return (ctypes.c_char_p * (len(texts) + 1))(*[text.encode() for text in texts])
