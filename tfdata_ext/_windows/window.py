"""Windows as nested datasets."""

import functools
from collections.abc import Callable

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.native import ops
from tfdata_ext._windows.flat_map_fusion import fused_flat_map
from tfdata_ext._windows.windowing import Windowing, check_dataset, check_size


def _window_spec(leaf: tf.TypeSpec) -> tf.data.DatasetSpec:
    if isinstance(leaf, tf.TensorSpec):
        leaf = tf.TensorSpec(leaf.shape, leaf.dtype)  # Dataset.window drops the name too.
    return tf.data.DatasetSpec(leaf)


class WindowDataset(tf_private.Transformation):
    """The windows of `input_dataset`, each leaf as a dataset. See `window` for the arguments.

    Example:
        >>> windows = tfe.WindowDataset(tf.data.Dataset.range(5), 2)
        >>> [[int(x) for x in window] for window in windows]
        [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        size: int | tf.Tensor,
        shift: int | tf.Tensor | None = None,
        stride: int | tf.Tensor = 1,
        drop_remainder: bool | tf.Tensor = False,
        name: str | None = None,
    ) -> None:
        check_dataset(input_dataset)
        self._windowing = Windowing.converted(size, shift, stride, drop_remainder)
        op = functools.partial(ops.ext_window_dataset, **self._windowing._asdict())
        spec = tf_private.nest.map_structure(_window_spec, input_dataset.element_spec)
        super().__init__(input_dataset, op, spec, name)

    def flat_map(
        self, map_func: Callable[..., tf.data.Dataset], name: str | None = None
    ) -> tf.data.Dataset:
        """As `tf.data.Dataset.flat_map`, in one kernel where `map_func` only batches windows.

        Example:
            >>> windows = tfe.WindowDataset(tf.data.Dataset.range(4), 2)
            >>> [w.numpy().tolist() for w in windows.flat_map(lambda w: w.batch(2))]
            [[0, 1], [2, 3]]
        """
        unfused = super().flat_map(map_func, name)
        fused = fused_flat_map(self._upstream, self._windowing, unfused, name or self._name)
        return unfused if fused is None else fused


def window(
    size: int | tf.Tensor,
    shift: int | tf.Tensor | None = None,
    stride: int | tf.Tensor = 1,
    drop_remainder: bool | tf.Tensor = False,
    name: str | None = None,
) -> Callable[[tf.data.Dataset], WindowDataset]:
    """Groups elements into windows that are datasets, as `tf.data.Dataset.window` does.

    Window k holds the inputs `k*shift + j*stride` for `j < size`. A following
    `flat_map(lambda w: w.batch(size))` runs as one kernel, with the same elements and errors.

    Args:
        size: The elements in a whole window.
        shift: The step from one window's start to the next. Defaults to `size`.
        stride: The step between the elements of a window.
        drop_remainder: Whether to leave out the short windows at the end.
        name: A name for the operation.

    Returns:
        A function for `tf.data.Dataset.apply`. It raises `tf.errors.InvalidArgumentError` if
        `size`, `shift` or `stride` is not positive.

    Example:
        >>> windows = tf.data.Dataset.range(5).apply(tfe.window(3, shift=2))
        >>> [w.numpy().tolist() for w in windows.flat_map(lambda w: w.batch(3))]
        [[0, 1, 2], [2, 3, 4], [4]]
    """
    check_size("window", size)
    return lambda dataset: WindowDataset(dataset, size, shift, stride, drop_remainder, name)
