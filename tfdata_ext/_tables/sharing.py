"""Shares a table in memory with the kernels."""

import atexit
import ctypes
import functools
import threading

import pyarrow as pa

from tfdata_ext._base import bridge
from tfdata_ext._base.native import library

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def _start_releasing() -> None:
    """Starts the thread on which the kernels give tables back."""
    thread = threading.Thread(
        target=library.tfdata_ext_release_tables, name="tfdata_ext", daemon=True
    )
    thread.start()
    atexit.register(thread.join)
    atexit.register(library.tfdata_ext_stop_releasing)  # The last one runs first.


def deposit_table(schema: pa.Schema, batches: list[pa.RecordBatch]) -> int:
    """Returns the ticket by which an op claims the batches."""
    _start_releasing()
    capsule = pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()
    stream = ctypes.c_void_p(_capsule_pointer(capsule, b"arrow_array_stream"))
    return int(bridge.call("deposit_table", stream)[0])
