"""Recognises a `flat_map` that only turns windows into tensors."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.batch_fusion import has_static_shapes
from tfdata_ext._base.checks import static_scalar
from tfdata_ext._windows.sliding_window import DenseWindows, SlidingWindowDataset
from tfdata_ext._windows.windowing import Windowing

# Any other op may have an effect, even one that the result does not depend on.
_PURE_OPS = {"BatchDatasetV2", "Const", "Identity", "NoOp", "Placeholder", "ZipDataset"}


class _Batch(NamedTuple):
    size: Any  # None unless constant.
    drop_remainder: Any


def _constant(tensor: tf.Tensor, kind: type) -> Any:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return static_scalar(tensor, kind)


def _leaves(dataset: tf.Tensor, batches: tuple[_Batch, ...] = ()) -> list[tuple[str, tuple]]:
    """For each leaf of a traced dataset: the tensor that it comes from, and how it is batched."""
    op = dataset.op
    if op.type == "Identity":
        return _leaves(op.inputs[0], batches)
    if op.type == "ZipDataset":
        return [leaf for part in op.inputs for leaf in _leaves(part, batches)]
    if op.type == "BatchDatasetV2":
        source, size, drop_remainder = op.inputs
        batch = _Batch(_constant(size, np.integer), _constant(drop_remainder, np.bool_))
        return _leaves(source, (*batches, batch))
    return [(dataset.name, batches)]


def _only_batch(graph: tf.Graph, leaf_count: int) -> _Batch | None:
    """The constant batch that a traced function applies once to each argument, in place."""
    if any(op.type not in _PURE_OPS for op in graph.get_operations()):
        return None
    leaves = _leaves(graph.outputs[0])
    batches = leaves[0][1]
    # Compared by edges: a zip that swaps two windows has the same ops as one that does not.
    if leaves != [(argument.name, batches) for argument in graph.inputs[:leaf_count]]:
        return None
    return batches[0] if len(batches) == 1 and None not in batches[0] else None


def fused_flat_map(
    rows: tf.data.Dataset, windowing: Windowing, unfused: tf.data.Dataset, name: str | None
) -> SlidingWindowDataset | None:
    """Dense windows equal to `unfused`, a `flat_map` over the windows of `rows`, or None."""
    size = windowing.static_size
    if size is None or not windowing.is_constant or not has_static_shapes(rows.element_spec):
        return None
    leaf_count = len(tf_private.nest.flatten(rows.element_spec))
    batch = _only_batch(tf_private.mapped_graph(unfused), leaf_count)
    if batch is None or batch.size < size or (batch.drop_remainder and batch.size > size):
        return None
    drops_after_windowing = batch.drop_remainder and not windowing.drops_remainder
    if drops_after_windowing:
        windowing = windowing._replace(drop_remainder=tf.constant(True))
    windows = DenseWindows(
        windowing, errors_fail_windows=True, dropped_windows_fail=drops_after_windowing
    )
    return SlidingWindowDataset._of(rows, windows, unfused.element_spec, name)
