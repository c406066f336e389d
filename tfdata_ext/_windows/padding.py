"""The `pad_value` that `sliding_window` and `pack` take."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks, tf_private


def _pad_tensor(value: Any, dtype: tf.DType) -> tf.Tensor:
    advice = "Pass pad_value as a tuple or dict like the elements, with a scalar for each leaf."
    if isinstance(value, tf.Variable):
        value = tf.convert_to_tensor(value)
    if tf.is_tensor(value) and value.dtype == dtype and value.shape.is_compatible_with([]):
        return value
    if tf.is_tensor(value) and tf.get_static_value(value) is None:
        raise TypeError(f"pad_value {value!r} must be a scalar of type {dtype.name}. {advice}")
    if np.ndim(value):
        raise ValueError(f"pad_value {value!r} is not a scalar. {advice}")
    return tf.constant(checks.filler("pad_value", value, dtype, advice), dtype)


def pad_values(pad_value: Any, element_spec: Any) -> tuple[tf.Tensor, ...]:
    """A scalar for each leaf. A value in place of a tuple or dict serves all that it holds."""
    try:
        parts = tf_private.nest.flatten_up_to(pad_value, element_spec)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"pad_value {pad_value!r} does not have the structure of the elements, "
            f"{element_spec}. Pass one value, or one for each leaf."
        ) from error
    return tuple(
        _pad_tensor(value, leaf.dtype)
        for value, part in zip(tf_private.nest.flatten(pad_value), parts, strict=True)
        for leaf in tf_private.nest.flatten(part)
    )
