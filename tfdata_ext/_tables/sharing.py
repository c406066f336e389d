"""Shares a table in memory with the kernels."""

import atexit
import ctypes

import pyarrow as pa

from tfdata_ext._base import bridge
from tfdata_ext._base.native import library

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
library.tfdata_ext_set_scheduler(ctypes.pythonapi.Py_AddPendingCall)
atexit.register(library.tfdata_ext_set_scheduler, None)


def deposit_table(schema: pa.Schema, batches: list[pa.RecordBatch]) -> int:
    """Returns the ticket by which an op claims the batches."""
    capsule = pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()
    stream = ctypes.c_void_p(_capsule_pointer(capsule, b"arrow_array_stream"))
    return int(bridge.call("deposit_table", stream)[0])
