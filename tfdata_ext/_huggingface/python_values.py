"""Tensors from the decoded Python values that a streamed dataset yields."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

_NUMPY_DTYPES = {"i": tf.int64, "u": tf.int64, "f": tf.float32}


def _stacked(items: list[Any]) -> Any:
    """One tensor where the items allow it."""
    if not items or not all(
        isinstance(item, tf.Tensor) and item.dtype == items[0].dtype for item in items
    ):
        return items
    if all(item.shape == items[0].shape for item in items):
        return tf.stack(items)
    return tf.ragged.stack(items) if all(item.shape.rank == 1 for item in items) else items


def as_tensors(value: Any, options: dict[str, Any]) -> Any:
    """`options` go to `tf.convert_to_tensor`. None stays None."""
    if value is None or isinstance(value, tf.RaggedTensor):
        return value
    if isinstance(value, Mapping):
        return {key: as_tensors(own, options) for key, own in value.items()}
    if hasattr(value, "__array__") and not tf.is_tensor(value):
        value = np.asarray(value)
        if value.dtype.kind in _NUMPY_DTYPES:
            options = {"dtype": _NUMPY_DTYPES[value.dtype.kind], **options}
        elif value.dtype == object:
            return as_tensors(value.tolist(), options)
    elif hasattr(value, "__array_interface__"):  # A Pillow image, which keeps its dtype.
        value = np.asarray(value)
    if isinstance(value, list | tuple):
        return _stacked([as_tensors(item, options) for item in value])
    if isinstance(value, str | bytes):
        options = {**options, "dtype": tf.string}
    return tf.convert_to_tensor(value, **options)
