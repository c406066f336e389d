"""What `adapt` keeps of a column while its batches go by."""

import ctypes
import math
import weakref

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import bridge
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.errors import warn
from tfdata_ext._base.native import library
from tfdata_ext._columns.category_values import TEXT_KINDS, CategoryValues, Kind, check_size


def _address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


class ValueCounts:
    """How often each value of a column has come. One thread at a time may use it."""

    def __init__(self, name: str, kind: Kind) -> None:
        self._name, self._kind = name, kind
        self._counter = ctypes.c_void_p(int(bridge.call("new_counter")[0]))
        # Not at exit, when a thread that Ctrl-C has left behind may still be counting.
        weakref.finalize(self, library.tfdata_ext_delete_counter, self._counter).atexit = False

    def add(self, batch: tf.Tensor) -> None:
        tally = batch.numpy()
        sizes = bridge.call("add_tally", self._counter, tally, ctypes.c_int64(len(tally)))
        check_size(self._name, *sizes.tolist())

    def ranked(self, min_count: int, max_size: int | None) -> CategoryValues:
        limits = map(ctypes.c_int64, (min_count, max_size or INT64_MAX))
        as_numbers = ctypes.c_bool(self._kind not in TEXT_KINDS)
        count, size = bridge.call("rank_values", self._counter, *limits, as_numbers).tolist()
        offsets, text = np.empty(count + 1, np.int64), np.empty(size, np.uint8)
        library.tfdata_ext_copy_ranked(self._counter, _address(offsets), _address(text))
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        return CategoryValues(self._kind, pa.Array.from_buffers(pa.large_binary(), count, buffers))


class Moments(ctypes.Structure):
    """The mean and deviation of the finite values, as Moments in the kernels."""

    _fields_ = tuple((name, ctypes.c_double) for name in ("_count", "_mean", "_squares"))

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def add(self, batch: tf.Tensor | tf.RaggedTensor) -> None:
        # Through a memoryview it is not copied.
        values = np.asarray(memoryview(getattr(batch, "flat_values", batch)))
        size = ctypes.c_int64(values.size)
        library.tfdata_ext_add_moments(ctypes.byref(self), _address(values), size)

    def center_and_scale(self) -> tuple[float, float]:
        if not self._count:
            warn(f'Column "{self._name}" has no finite value, so it gets center 0 and scale 1.')
            return 0.0, 1.0
        if not math.isfinite(self._squares):
            raise ValueError(
                f'The deviation of column "{self._name}" is too large for float64. Pass '
                f'Scale("{self._name}", log=True), or leave out the extreme rows with filter=.'
            )
        return self._mean, math.sqrt(self._squares / self._count) or 1.0
