"""Every use of TensorFlow's private names, so that an upgrade has one place to check."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops.dataset_ops import DatasetSource, UnaryDataset
from tensorflow.python.data.util import nest
from tensorflow.python.eager.context import eager_mode, global_seed
from tensorflow.python.framework.config import is_op_determinism_enabled
from tensorflow.python.saved_model.save_context import in_save_context

__all__ = [
    "Alias",
    "Source",
    "Transformation",
    "eager_mode",
    "global_seed",
    "in_save_context",
    "is_op_determinism_enabled",
    "mapped_graph",
    "mark_batched",
    "nest",
]

# A dataset op that lacks only output_types, output_shapes, metadata and any input_dataset.
Op = Callable[..., tf.Tensor]


class _Dataset(tf.data.Dataset):
    _spec: Any
    _name: str | None

    @property
    def element_spec(self) -> Any:
        """The type of an element. It never depends on the values that are read."""
        return self._spec


class Source(_Dataset, DatasetSource):
    """The dataset that `op` makes."""

    def __init__(self, op: Op, spec: Any, name: str | None) -> None:
        self._spec, self._name = spec, name
        super().__init__(op(**self._common_args))


class Transformation(_Dataset, UnaryDataset):
    """The dataset that `op` makes of `upstream`."""

    def __init__(self, upstream: tf.data.Dataset, op: Op, spec: Any, name: str | None) -> None:
        self._upstream, self._spec, self._name = upstream, spec, name
        super().__init__(upstream, op(input_dataset=upstream._variant_tensor, **self._common_args))


class Alias(_Dataset):
    """`dataset` under another class, with no op in between."""

    def __init__(self, dataset: tf.data.Dataset, name: str | None) -> None:
        self._dataset, self._spec, self._name = dataset, dataset.element_spec, name
        super().__init__(dataset._variant_tensor)

    def _inputs(self) -> list[tf.data.Dataset]:
        return self._dataset._inputs()

    def _functions(self) -> list[Any]:
        return self._dataset._functions()


def mark_batched(dataset: tf.data.Dataset, batch_size: int | None) -> None:
    """As core's `batch` does. `keras.utils.split_dataset` otherwise splits by batches."""
    if batch_size is not None:
        dataset._batch_size = tf.constant(batch_size, tf.int64)


def mapped_graph(flat_map: tf.data.Dataset) -> tf.Graph:
    """The traced function of what `flat_map` returned."""
    return flat_map._map_func.function.graph
