"""The four arguments that `window` and `sliding_window` share."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_ext._base.checks import static_scalar


class Windowing(NamedTuple):
    """Scalar tensors, named as the ops' inputs. The kernels check their values."""

    size: tf.Tensor
    shift: tf.Tensor
    stride: tf.Tensor
    drop_remainder: tf.Tensor

    @classmethod
    def converted(cls, size: Any, shift: Any, stride: Any, drop_remainder: Any) -> "Windowing":
        return cls(
            _tensor("size", size, tf.int64),
            _tensor("shift", size if shift is None else shift, tf.int64),
            _tensor("stride", stride, tf.int64),
            _tensor("drop_remainder", drop_remainder, tf.bool),
        )

    @property
    def static_size(self) -> int | None:
        """The size, if it is a valid constant."""
        size = static_scalar(self.size, np.integer)
        return size if size is not None and size > 0 else None

    @property
    def drops_remainder(self) -> bool:
        """Whether short windows are known to be dropped."""
        return bool(static_scalar(self.drop_remainder, np.bool_))

    @property
    def is_constant(self) -> bool:
        return all(tf.get_static_value(argument) is not None for argument in self)


def _tensor(name: str, value: Any, dtype: tf.DType) -> tf.Tensor:
    try:
        return tf.convert_to_tensor(value, dtype, name=name)
    except (TypeError, ValueError) as error:
        # The type of error that Dataset.window raises, with a message that names the argument.
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a scalar of type {dtype.name}, got {value!r}.") from error


def check_size(function: str, size: Any, name: str = "size") -> None:
    if isinstance(size, tf.data.Dataset):
        raise TypeError(f"{name} is a dataset. Write dataset.apply({function}({name})).")


def check_dataset(input_dataset: Any) -> None:
    if not isinstance(input_dataset, tf.data.Dataset):
        raise TypeError(
            f"input_dataset must be a tf.data.Dataset, got {type(input_dataset).__name__}. "
            "For arrays, use tf.data.Dataset.from_tensor_slices."
        )
