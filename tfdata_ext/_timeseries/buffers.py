"""Arrays that become tensors with no copy, which for a large column costs more than making it."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base.eager import eagerly

_TENSOR_ALIGNMENT = 64


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    if np.dtype(dtype).hasobject:
        return np.empty(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _TENSOR_ALIGNMENT, np.uint8)
    first = -memory.ctypes.data % _TENSOR_ALIGNMENT
    return memory[first : first + size].view(dtype).reshape(shape)


class _HandedOver:
    """TensorFlow copies a plain array, which its owner might change later."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self._values


def as_tensor(values: np.ndarray) -> tf.Tensor:
    """The caller must not write to `values` again."""
    with eagerly():
        is_plain = values.dtype.kind in "biuf" and values.size
        return tf.constant(_HandedOver(values) if is_plain else values, tf.as_dtype(values.dtype))
