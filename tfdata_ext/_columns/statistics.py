"""What `adapt` keeps of a column while its batches go by."""

import ctypes

import numpy as np
import tensorflow as tf

from tfdata_ext._base.errors import warn
from tfdata_ext._base.native import library


def address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def flat_values(batch: tf.Tensor | tf.RaggedTensor) -> np.ndarray:
    # Through a memoryview it is not copied.
    return np.asarray(memoryview(getattr(batch, "flat_values", batch))).reshape(-1)


class Moments:
    """The mean and deviation of the finite values, at each of `width` positions of a last axis."""

    def __init__(self, name: str, width: int, log: bool) -> None:
        self._name = name
        # The count, mean, squares and finest digit, as Moments in the kernels has them.
        self._fields = np.zeros((width, 4))
        self._arguments = address(self._fields), ctypes.c_int64(width), ctypes.c_bool(log)

    def add(self, batch: tf.Tensor | tf.RaggedTensor) -> None:
        values = flat_values(batch)
        rows = ctypes.c_int64(values.size // len(self._fields))
        library.tfdata_ext_add_moments(*self._arguments, address(values), rows)

    def centers_and_scales(self) -> tuple[np.ndarray, np.ndarray]:
        counts, means, squares, _ = self._fields.T
        if not counts.all():
            empty = np.flatnonzero(counts == 0).tolist()
            where = f" at the positions {empty!s:.200}" if counts.any() else ""
            warn(f'Column "{self._name}" has no finite value{where}: it gets center 0 and scale 1.')
        if not np.isfinite(squares).all():
            raise ValueError(
                f'The deviation of column "{self._name}" is too large for float64. Pass '
                f'Scale("{self._name}", log=True), or leave out the extreme rows with filter=.'
            )
        deviations = np.empty(len(counts))
        library.tfdata_ext_deviations(*self._arguments, address(deviations))
        return means, np.where(deviations > 0, deviations, 1.0)
