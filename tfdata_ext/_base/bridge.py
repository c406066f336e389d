"""The kernels' plain C functions, which Python calls while it makes a dataset."""

import atexit
import ctypes
import os
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._base.native import library

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
library.tfdata_ext_set_scheduler(ctypes.pythonapi.Py_AddPendingCall)
atexit.register(library.tfdata_ext_set_scheduler, None)


def _call(name: str, *arguments: Any) -> np.ndarray:
    function = getattr(library, f"tfdata_ext_{name}")
    function.restype = ctypes.c_char_p
    numbers, count = ctypes.POINTER(ctypes.c_int64)(), ctypes.c_int64()
    message = function(*arguments, ctypes.byref(numbers), ctypes.byref(count))
    if message is not None:
        raise pa.ArrowInvalid(message.decode())
    return np.array(numbers[: count.value], np.int64)


def deposit_table(schema: pa.Schema, batches: list[pa.RecordBatch]) -> int:
    """Shares the batches with the kernels, and returns the ticket by which an op claims them."""
    capsule = pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()
    stream = ctypes.c_void_p(_capsule_pointer(capsule, b"arrow_array_stream"))
    return int(_call("deposit_table", stream)[0])


def file_digest(path: str) -> int:
    return int(_call("file_digest", os.fsencode(path))[0])


def scan_ipc(path: str) -> tuple[bool, bool, np.ndarray]:
    """Whether rows can be addressed, whether the end is marked, and each batch's row count."""
    numbers = _call("scan_ipc", os.fsencode(path))
    return bool(numbers[0]), bool(numbers[1]), numbers[2:]


def parquet_bytes(path: str, columns: list[str]) -> np.ndarray:
    """For each row group, the encoded size of these columns before compression."""
    names = (ctypes.c_char_p * (len(columns) + 1))(*[name.encode() for name in columns])
    return _call("parquet_bytes", os.fsencode(path), names)
