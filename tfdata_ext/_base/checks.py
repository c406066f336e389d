"""Checks of the arguments that several datasets share."""

import numbers
from typing import Any

import numpy as np
import tensorflow as tf

INT64_MAX = 2**63 - 1


def _constant(name: str, value: Any) -> Any:
    """The value of a constant tensor. What is no tensor stays as it is."""
    constant = tf.get_static_value(value)
    if constant is None and value is not None:
        raise TypeError(f"{name} is a symbolic tensor. Pass a Python value.")
    return constant[()] if isinstance(constant, np.ndarray) else constant


def static_scalar(value: Any, kind: type) -> Any:
    """The value of a constant scalar of this NumPy kind, or None for anything else."""
    constant = np.asarray(tf.get_static_value(value))
    return constant.item() if constant.ndim == 0 and np.issubdtype(constant.dtype, kind) else None


def integer(name: str, value: Any, minimum: int = 1) -> int:
    """Checks that `value` is an integer from `minimum` to the largest int64."""
    value = _constant(name, value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}.")
    if int(value) > INT64_MAX:
        raise ValueError(f"{name} must be less than 2**63, got {value}.")
    return int(value)


def optional_integer(name: str, value: Any, minimum: int = 1) -> int | None:
    return None if value is None else integer(name, value, minimum)


def flag(name: str, value: Any) -> bool:
    value = _constant(name, value)
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def filler(name: str, value: Any, dtype: tf.DType, advice: str) -> bytes | np.ndarray:
    """A fill or pad value as a scalar of `dtype`. To a float it rounds; else it must be exact."""
    value = _constant(name, value)
    if dtype == tf.string and isinstance(value, str | bytes):
        return tf.compat.as_bytes(value)
    if isinstance(value, np.generic):
        value = value.item()
    is_number = isinstance(value, int | float) or (dtype.is_complex and isinstance(value, complex))
    if not is_number or not (dtype.is_numeric or dtype.is_bool):
        raise TypeError(f"{name} is {value!r}, which is no {dtype.name}. {advice}")
    if dtype.is_integer or dtype.is_bool:
        low, high = (0, 1) if dtype.is_bool else (int(dtype.min), int(dtype.max))
        if not low <= value <= high or value != int(value):
            raise ValueError(f"{name} is {value!r}, which is no exact {dtype.name}. {advice}")
    return np.array(value, dtype.as_numpy_dtype)


def pair(name: str, value: Any, form: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list):
        raise TypeError(f"{name} must be a pair {form}, got {value!r}.")
    if len(value) != 2:
        raise ValueError(f"{name} must be a pair {form}, got {value!r}.")
    return value[0], value[1]
