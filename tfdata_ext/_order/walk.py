"""The one walk of a pipeline: what `Resume` and `mix` can follow."""

import collections
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.native import ops
from tfdata_ext._order.sources import Counted, Packed, Text
from tfdata_ext._order.steps import Batch, Map, Repeat, Seekable, Step, Unchanged, Zip
from tfdata_ext._text.dataset import TokenizedTextDataset
from tfdata_ext._windows.pack import PackDataset


def follow(dataset: tf.data.Dataset, who: str) -> Step:
    """The steps of `dataset`, or a ValueError that says why `who` cannot follow it exactly."""
    pipeline = _walk(dataset, who)
    check_each_is_read_once(pipeline, who)
    _check_order(dataset, who)
    return pipeline


def _own_step(dataset: Any) -> Seekable | None:
    if isinstance(dataset, IndexedDataset):
        return Counted(dataset)
    if isinstance(dataset, TokenizedTextDataset):
        return Text(dataset)
    if isinstance(dataset, PackDataset):
        return Packed(dataset, _own_steps_before(dataset))
    return getattr(dataset, "_mixing_step", None)  # MixDataset is built on this module.


def _own_steps_before(dataset: tf.data.Dataset) -> list[Step]:
    """The nearest on each branch, once each, through any transformation."""
    found: dict[int, Step] = {}
    waiting = collections.deque(tf_private.inputs_of(dataset))
    while waiting:
        if step := _own_step(own := waiting.popleft()):
            found.setdefault(id(step.state), step)
        else:
            waiting += tf_private.inputs_of(own)
    return list(found.values())


def _walk(dataset: tf.data.Dataset, who: str) -> Step:
    if isinstance(dataset, PackDataset) and not _is_endless(dataset):
        raise ValueError(
            f"The number of packed rows can vary from epoch to epoch, so {who} needs repeat() "
            "before pack, and none after it."
        )
    if step := _own_step(dataset):
        return step
    kind = tf_private.kind_of(dataset)
    if kind not in _KINDS:
        raise ValueError(
            f"{who} cannot follow {kind}. It looks back through map, batch, zip, prefetch, repeat "
            "and with_options to one of this package's sources, pack or mix. Use the source's own "
            "shuffle, shard, subset and filter arguments."
        )
    return _KINDS[kind](dataset, [_walk(own, who) for own in tf_private.inputs_of(dataset)])


def _batch(dataset: tf.data.Dataset, inputs: list[Step]) -> Step:
    return Batch(dataset, inputs, *tf_private.batching_of(dataset))


_KINDS: dict[str, Any] = {
    "map": Map,
    "dense_to_ragged": Step,  # The first half of ragged_batch.
    "prefetch": Unchanged,
    "with_options": Unchanged,
    "repeat": lambda dataset, inputs: Repeat(dataset, inputs, tf_private.repeat_count(dataset)),
    "batch": _batch,
    "padded_batch": _batch,
    "zip": Zip,
}


def _is_endless(dataset: tf.data.Dataset) -> bool:
    """Also where a step such as `filter`, or a graph, hides that from TensorFlow."""
    length = tf.get_static_value(dataset.cardinality())
    if length not in (None, tf.data.UNKNOWN_CARDINALITY):
        return bool(length == tf.data.INFINITE_CARDINALITY)
    kind, inputs = tf_private.kind_of(dataset), tf_private.inputs_of(dataset)
    if kind in ("take", "take_while"):
        return False
    if kind == "repeat" and tf_private.repeat_count(dataset) < 0:
        return True
    if kind == "directed_interleave":
        inputs = inputs[1:]  # The first only chooses among the others.
    return (all if kind == "zip" else any)(map(_is_endless, inputs))


def read_twice(*pipelines: Step) -> Seekable | None:
    """A dataset that would take its own epochs, in an order that arithmetic cannot follow."""
    seen = set()
    for step in (own for pipeline in pipelines for own in pipeline.all_steps()):
        if isinstance(step, Seekable):
            if id(step.state) in seen:
                return step
            seen.add(id(step.state))
    return None


def check_each_is_read_once(pipeline: Step, who: str) -> None:
    if step := read_twice(pipeline):
        raise ValueError(
            f"{who} cannot follow one {type(step.dataset).__name__} that is read in two places, "
            "since each would take the other's epochs. Make it once for each."
        )


def _check_order(dataset: tf.data.Dataset, who: str) -> None:
    if not tf.executing_eagerly():
        return  # A dataset that is being traced has no graph of its own yet.
    with tf.device("CPU"):
        outline = ops.ext_dataset_outline(tf_private.variant_of(dataset))
    graph = tf.compat.v1.GraphDef.FromString(outline.numpy())
    unordered = {b"false", *([b"default"] if dataset.options().deterministic is False else [])}
    nested = (node for function in graph.library.function for node in function.node_def)
    for node in (*graph.node, *nested):
        is_sloppy = "sloppy" in node.attr and node.attr["sloppy"].b
        if is_sloppy or (
            "deterministic" in node.attr and node.attr["deterministic"].s in unordered
        ):
            raise ValueError(
                f"{who} cannot follow {node.op}: a parallel map, batch or interleave with "
                "deterministic=False gives another order in each run. Pass it deterministic=True."
            )
