"""Every use of TensorFlow's private names, so that an upgrade has one place to check."""

import re
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops.dataset_ops import DatasetSource, UnaryDataset
from tensorflow.python.data.util import nest, structure
from tensorflow.python.eager.cancellation import CancellationManager
from tensorflow.python.eager.context import context, eager_mode, global_seed
from tensorflow.python.eager.execute import execute_with_cancellation
from tensorflow.python.framework.config import is_op_determinism_enabled
from tensorflow.python.saved_model.save_context import in_save_context

__all__ = [
    "Alias",
    "CancellationManager",
    "Combination",
    "Source",
    "Transformation",
    "ancestors",
    "batching_of",
    "eager_mode",
    "execute",
    "flat_specs",
    "global_seed",
    "handle_of",
    "has_collective_workers",
    "in_save_context",
    "inputs_of",
    "is_making_a_workers_dataset",
    "is_op_determinism_enabled",
    "is_unseeded",
    "kind_of",
    "mapped_function",
    "mapped_graph",
    "mark_batched",
    "nest",
    "options_of",
    "repeat_count",
    "seeding",
    "structure",
    "variant_of",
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
    """The dataset that `op` makes. One that `is_sharded` turns TensorFlow's sharding off."""

    def __init__(self, op: Op, spec: Any, name: str | None, is_sharded: bool = False) -> None:
        self._spec, self._name = spec, name
        variant, options = op(**self._common_args), tf.data.Options()
        if is_sharded:
            options.experimental_distribute.auto_shard_policy = (
                tf.data.experimental.AutoShardPolicy.OFF
            )
            # As `with_options`, which would give a dataset of another class.
            variant = tf.raw_ops.OptionsDataset(
                input_dataset=variant,
                serialized_options=options._to_proto().SerializeToString(),
                **self._flat_structure,
            )
        super().__init__(variant)
        self._options_attr = options
        options._set_mutable(False)


class Transformation(_Dataset, UnaryDataset):
    """The dataset that `op` makes of `upstream`."""

    def __init__(self, upstream: tf.data.Dataset, op: Op, spec: Any, name: str | None) -> None:
        self._upstream, self._spec, self._name = upstream, spec, name
        super().__init__(upstream, op(input_dataset=upstream._variant_tensor, **self._common_args))


class Combination(_Dataset):
    """The dataset that `op` makes of several."""

    def __init__(self, inputs: list[tf.data.Dataset], op: Op, spec: Any, name: str | None) -> None:
        self._upstreams, self._spec, self._name = inputs, spec, name
        super().__init__(op(input_datasets=list(map(variant_of, inputs)), **self._common_args))

    def _inputs(self) -> list[tf.data.Dataset]:
        return self._upstreams


class Alias(_Dataset):
    """`dataset` under another class, with no op in between."""

    def __init__(self, dataset: tf.data.Dataset, name: str | None) -> None:
        self._dataset, self._spec, self._name = dataset, dataset.element_spec, name
        super().__init__(dataset._variant_tensor)

    def _inputs(self) -> list[tf.data.Dataset]:
        return self._dataset._inputs()

    def _functions(self) -> list[Any]:
        return self._dataset._functions()


def execute(
    op: str,
    inputs: list[tf.Tensor],
    outputs: int,
    attrs: dict[str, Any],
    manager: CancellationManager,
) -> list[tf.Tensor]:
    """Runs an op eagerly, so that `manager` can cancel it."""
    flat_attrs = tuple(part for attr in attrs.items() for part in attr)
    return execute_with_cancellation(op.encode(), outputs, inputs, flat_attrs, context(), manager)


def variant_of(dataset: tf.data.Dataset) -> tf.Tensor:
    return dataset._variant_tensor


def seeding() -> object:
    """Another object after each call of `tf.random.set_seed`, or None with no global seed."""
    return None if global_seed() is None else context()._rng


def has_collective_workers() -> bool:
    """Whether a MultiWorkerMirroredStrategy has been made for a cluster, in scope or not."""
    return bool(context()._collective_leader)


def is_making_a_workers_dataset() -> bool:
    """Whether this is within `distribute_datasets_from_function`, which leaves no other sign."""
    frame = sys._getframe().f_back
    while frame and "datasets_from_function" not in frame.f_code.co_name:
        frame = frame.f_back
    return frame is not None


def handle_of(iterator: tf.data.Iterator) -> tf.Tensor:
    return iterator._iterator_resource


def options_of(dataset: tf.data.Dataset) -> tf.data.Options:
    """Unlike `Dataset.options`, also in a graph."""
    return dataset._options_attr


def flat_specs(dataset: tf.data.Dataset) -> list[tf.TypeSpec]:
    return nest.flatten(dataset.element_spec)


def mark_batched(dataset: tf.data.Dataset, batch_size: int | None) -> None:
    """As core's `batch` does. `keras.utils.split_dataset` otherwise splits by batches."""
    if batch_size is not None:
        dataset._batch_size = tf.constant(batch_size, tf.int64)


def mapped_function(mapped: tf.data.Dataset) -> Callable[..., Any]:
    """What `map` was given."""
    return mapped._map_func._func


def mapped_graph(flat_map: tf.data.Dataset) -> tf.Graph:
    """The traced function of what `flat_map` returned."""
    return flat_map._map_func.function.graph


def inputs_of(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    return list(dataset._inputs())


def ancestors(dataset: tf.data.Dataset) -> list[tf.data.Dataset]:
    """Every dataset that this one is made from, once each."""
    found: dict[int, tf.data.Dataset] = {}
    waiting = inputs_of(dataset)
    while waiting:
        if id(own := waiting.pop()) not in found:
            found[id(own)] = own
            waiting += inputs_of(own)
    return list(found.values())


def kind_of(dataset: tf.data.Dataset) -> str:
    """The method of `Dataset` that made it, such as "flat_map", or else its public class."""
    private = re.fullmatch(r"_(?:Parallel)?(\w+)Dataset", type(dataset).__name__)
    if not private:
        return type(dataset).__name__
    method = re.sub(r"(?<=.)(?=[A-Z])", "_", private[1]).lower()
    return "with_options" if method == "options" else method


def repeat_count(repeat: tf.data.Dataset) -> int:
    """Negative for no end."""
    return int(_constant(repeat._count, "The count of repeat"))


def batching_of(batch: tf.data.Dataset) -> tuple[int, bool]:
    """The size of a `batch` or `padded_batch`, and whether it drops a remainder."""
    size = _constant(batch._batch_size, "The size of batch")
    return int(size), bool(_constant(batch._drop_remainder, "drop_remainder"))


def _constant(tensor: tf.Tensor, name: str) -> Any:
    if (value := tf.get_static_value(tensor)) is None:
        raise TypeError(f"{name} is a symbolic tensor. Pass a Python value.")
    return value


def is_unseeded(dataset: tf.data.Dataset) -> bool:
    is_random = kind_of(dataset) in ("shuffle", "random")
    return is_random and int(dataset._seed) == int(dataset._seed2) == 0
