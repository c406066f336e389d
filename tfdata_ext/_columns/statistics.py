"""What `adapt` keeps of a column while its batches go by."""

import ctypes
import math

import numpy as np
import tensorflow as tf

from tfdata_ext._base.errors import warn
from tfdata_ext._base.native import library


def address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def flat_values(batch: tf.Tensor | tf.RaggedTensor) -> np.ndarray:
    # Through a memoryview it is not copied.
    return np.asarray(memoryview(getattr(batch, "flat_values", batch))).reshape(-1)


class Moments(ctypes.Structure):
    """The mean and deviation of the finite values, as Moments in the kernels."""

    _fields_ = tuple((name, ctypes.c_double) for name in ("_count", "_mean", "_squares"))

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def add(self, batch: tf.Tensor | tf.RaggedTensor) -> None:
        values = flat_values(batch)
        size = ctypes.c_int64(values.size)
        library.tfdata_ext_add_moments(ctypes.byref(self), address(values), size)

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
