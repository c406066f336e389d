"""Windows as dense tensors."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._base.batch_fusion import FusesBatch, has_static_shapes
from tfdata_ext._base.native import ops
from tfdata_ext._windows.windowing import Windowing, check_dataset, check_size


@dataclasses.dataclass(frozen=True)
class DenseWindows:
    """What the kernel is asked for."""

    windowing: Windowing
    pad_values: tuple[tf.Tensor, ...] = ()
    input_batched: bool = False
    batch_size: int = 0  # 0 gives single windows.
    drop_short_batch: bool = False
    # For a fused `window`, whose errors are those of `Dataset.window`.
    errors_fail_windows: bool = False
    dropped_windows_fail: bool = False

    @property
    def length(self) -> int | None:
        """The rows in every window, where that is known."""
        whole = self.pad_values or self.windowing.drops_remainder
        return self.windowing.static_size if whole else None

    def leaf_spec(self, leaf: tf.TypeSpec) -> tf.TensorSpec:
        """The spec of one window over a leaf of the input."""
        if not isinstance(leaf, tf.TensorSpec):
            raise TypeError(
                f"sliding_window needs dense tensors, but the input has a {leaf}. "
                "Make it dense, or use window(), which takes any leaf."
            )
        if self.input_batched and leaf.shape.rank == 0:
            raise ValueError(
                f"input_batched=True needs blocks of rows, but the input has a scalar {leaf}. "
                "Leave it out if each element is one row."
            )
        row_shape = leaf.shape[1:] if self.input_batched else leaf.shape
        return tf.TensorSpec(tf.TensorShape([self.length]).concatenate(row_shape), leaf.dtype)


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


def _pad_values(pad_value: Any, element_spec: Any) -> tuple[tf.Tensor, ...]:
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


class SlidingWindowDataset(FusesBatch, tf_private.Transformation):
    """The windows of `input_dataset` as tensors. See `sliding_window` for the arguments.

    Example:
        >>> windows = tfe.SlidingWindowDataset(tf.data.Dataset.range(4), 3)
        >>> [window.numpy().tolist() for window in windows]
        [[0, 1, 2], [1, 2, 3]]
    """

    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        size: int | tf.Tensor,
        shift: int | tf.Tensor = 1,
        stride: int | tf.Tensor = 1,
        drop_remainder: bool | tf.Tensor = True,
        *,
        pad_value: Any = None,
        input_batched: bool = False,
        name: str | None = None,
    ) -> None:
        check_dataset(input_dataset)
        windowing = Windowing.converted(size, shift, stride, drop_remainder)
        windows = DenseWindows(windowing, input_batched=checks.flag("input_batched", input_batched))
        spec = tf_private.nest.map_structure(windows.leaf_spec, input_dataset.element_spec)
        if pad_value is not None:
            windows = dataclasses.replace(
                windows,
                windowing=windowing._replace(drop_remainder=tf.constant(False)),
                pad_values=_pad_values(pad_value, spec),
            )
            spec = tf_private.nest.map_structure(windows.leaf_spec, input_dataset.element_spec)
        self._build(input_dataset, windows, spec, name)

    @classmethod
    def _of(
        cls, rows: tf.data.Dataset, windows: DenseWindows, spec: Any, name: str | None
    ) -> "SlidingWindowDataset":
        """For fusion, which must keep the spec of what it replaces."""
        dataset = cls.__new__(cls)
        dataset._build(rows, windows, spec, name)
        return dataset

    def _build(
        self, rows: tf.data.Dataset, windows: DenseWindows, spec: Any, name: str | None
    ) -> None:
        self._windows = windows
        op = functools.partial(
            ops.ext_sliding_window_dataset,
            **windows.windowing._asdict(),
            pad_values=windows.pad_values,
            input_batched=windows.input_batched,
            batch_size=windows.batch_size,
            drop_short_batch=windows.drop_short_batch,
            errors_fail_windows=windows.errors_fail_windows,
            dropped_windows_fail=windows.dropped_windows_fail,
        )
        if windows.batch_size:
            self._batch_size = windows.batch_size  # How Keras knows a batched dataset.
        super().__init__(rows, op, spec, name)

    def _has_one_shape(self) -> bool:
        # Not from the spec: that of a fused flat_map leaves even a whole window's length open.
        input_spec = self._upstream.element_spec
        return has_static_shapes(tf_private.nest.map_structure(self._windows.leaf_spec, input_spec))

    def _batched(self, batch_size: int, drop_remainder: bool, name: str | None) -> Any:
        if self._windows.batch_size:
            return None
        windows = dataclasses.replace(
            self._windows, batch_size=batch_size, drop_short_batch=drop_remainder
        )
        leading = batch_size if drop_remainder else None
        spec = tf_private.nest.map_structure(
            lambda leaf: tf.TensorSpec([leading, *leaf.shape], leaf.dtype), self.element_spec
        )
        return self._of(self._upstream, windows, spec, name or self._name)


def sliding_window(
    size: int | tf.Tensor,
    shift: int | tf.Tensor = 1,
    stride: int | tf.Tensor = 1,
    drop_remainder: bool | tf.Tensor = True,
    *,
    pad_value: Any = None,
    input_batched: bool = False,
    name: str | None = None,
) -> Callable[[tf.data.Dataset], SlidingWindowDataset]:
    """Stacks the rows of each window into tensors of shape `[size, ...]`.

    Window k holds the rows `k*shift + j*stride` for `j < size`. A following `batch` runs in the
    same kernel. An error in the input is raised once, and windows start afresh after it.

    Args:
        size: The rows in a whole window.
        shift: The step from one window's start to the next.
        stride: The step between the rows of a window.
        drop_remainder: Whether to leave out the short windows at the end.
        pad_value: A scalar, or a tuple or dict of them like the elements. If given, short windows
            are kept, whatever `drop_remainder` is, and padded at the end to `size`.
        input_batched: Whether each input element is a block of rows along axis 0, of any length.
            Windows then run across blocks.
        name: A name for the operation.

    Returns:
        A function for `tf.data.Dataset.apply`. It raises `tf.errors.InvalidArgumentError` if
        `size`, `shift` or `stride` is not positive, and `TypeError` for a leaf that is not dense.

    Example:
        >>> windows = tf.data.Dataset.range(5).apply(tfe.sliding_window(3, shift=2, pad_value=-1))
        >>> [window.numpy().tolist() for window in windows]
        [[0, 1, 2], [2, 3, 4], [4, -1, -1]]
    """
    check_size("sliding_window", size)
    return lambda dataset: SlidingWindowDataset(
        dataset,
        size,
        shift,
        stride,
        drop_remainder,
        pad_value=pad_value,
        input_batched=input_batched,
        name=name,
    )
