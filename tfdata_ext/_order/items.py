"""What `mix` and a backup need to know of each kind of counted items."""

import copy
import dataclasses
import functools
import hashlib
from typing import Any

import tensorflow as tf

from tfdata_ext._base import interruptible, tf_private
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._columns.leaves import Output
from tfdata_ext._columns.plan_signature import plan_signature
from tfdata_ext._columns.planner import flat_outputs
from tfdata_ext._lists.items import ListItems
from tfdata_ext._order.row_forms import Padding, is_padded
from tfdata_ext._tables.items import TableItems
from tfdata_ext._tables.parts import TableVersion
from tfdata_ext._tables.relations import padding_of
from tfdata_ext._timeseries.items import WindowItems

# Backups depend on it.
_DIGESTED_ROWS = 1024


@functools.singledispatch
def contents(items: Any) -> list[Any]:
    """Tells the data, its chosen rows and its columns from any others. It is free of the shard."""
    raise NotImplementedError(type(items))


@functools.singledispatch
def versions(items: Any) -> list[TableVersion]:
    raise NotImplementedError(type(items))


@functools.singledispatch
def without_padding(items: Any) -> tuple[Any, list[Padding | None]]:
    """The same items and state, ragged where they can be, and how each tensor was padded."""
    raise NotImplementedError(type(items))


@functools.singledispatch
def with_own_state(items: Any, reading: Reading) -> Any:
    raise NotImplementedError(type(items))


def _fingerprints(tensors: Any) -> tf.Tensor:
    dense = tf.nest.flatten(tensors, expand_composites=True)
    return tf.concat([tf.fingerprint(tf.reshape(own, [1, -1])) for own in dense], 0)


@contents.register
def _(items: TableItems) -> list[Any]:
    digest = hashlib.sha256()
    # As tensors, since equal Arrow tables may differ in their chunks and behind their nulls.
    if items.table.in_memory is not None:
        reading = Reading(batch_size=_DIGESTED_ROWS)
        each = tf.autograph.experimental.do_not_convert(lambda *batch: _fingerprints(batch))
        with eagerly():
            whole = TableItems(items.table, tuple(items._outputs), items.rows, reading)
            # A bad value is reported when its turn comes.
            batches = IndexedDataset(whole, reading, name=None).map(each).ignore_errors()
            for fingerprints in interruptible.elements(batches.batch(256)):
                digest.update(fingerprints.numpy().tobytes())
    joined = items.join.signature_parts() if items.join else None
    return [
        items.identity,
        plan_signature(items._outputs, is_batched=True),
        joined,
        digest.hexdigest(),
    ]


@versions.register
def _(items: TableItems) -> list[TableVersion]:
    sides = [source.table for source in items.join.sources] if items.join else []
    return [version for table in (items.table, *sides) for version in table.versions]


@without_padding.register
def _(items: TableItems) -> tuple[Any, list[Padding | None]]:
    ragged = copy.copy(items)
    if not items.join:
        ragged._outputs = list(map(_ragged, items._outputs))
        ragged._structure = tf_private.nest.pack_sequence_as(items._structure, ragged._outputs)
    return ragged, list(map(_padding_of, flat_outputs(items._structure)))


@with_own_state.register
def _(items: TableItems, reading: Reading) -> Any:
    return TableItems(
        items.table, items._structure, items.rows, reading, items.buffer_bytes, has_epochs=True
    )


def _padding_of(output: Output) -> Padding | None:
    if not is_padded(output.spec([None])):
        return None
    return Padding(output.leaves[0].pad or b"", output.leaves[0].pad_multiple)


def _ragged(output: Output) -> Output:
    levels = [level for leaf in output.leaves for level in leaf.levels]
    # A dimension with a declared size needs the pad too.
    if not _padding_of(output) or any(own.size is not None and not own.is_fixed for own in levels):
        return output
    return output.map_leaves(lambda leaf: dataclasses.replace(leaf, pad=None, pad_multiple=1))


@contents.register
def _(items: ListItems) -> list[Any]:
    return [contents(items.of_rows), items.list_parts()]


@versions.register
def _(items: ListItems) -> list[TableVersion]:
    return versions(items.of_rows)


@without_padding.register
def _(items: ListItems) -> tuple[Any, list[Padding | None]]:
    size = items.form.size
    return items, [
        _padding_of(output) if output.place else _list_padding(output, size)
        for output in items.form.outputs
    ]


@with_own_state.register
def _(items: ListItems, reading: Reading) -> Any:
    return ListItems(items.lists, items.form, reading, items.buffer_bytes)


def _list_padding(output: Output, size: int | None) -> Padding | None:
    """`mix` fills all free dimensions of a dense tensor with one value, and none of a ragged."""
    rows, (padding, *others) = output.spec([None]), dict.fromkeys(map(padding_of, output.leaves))
    if size is not None:
        if (own := _padding_of(output)) is None or own.value == padding:
            return own
    elif isinstance(rows, tf.TensorSpec) and not is_padded(rows) and not others:
        return Padding(padding, 1)
    advice = "Give the ListDataset a size" if size is None else "Give that column a shape"
    raise ValueError(
        f'mix cannot pad the lists of "{output.leaves[0].label}" as their own batch_size would. '
        f"{advice}, or pass batch_size to each input instead."
    )


@contents.register
def _(items: WindowItems) -> list[Any]:
    with eagerly():
        loaded = _fingerprints([items.panel.columns[column] for column in items._columns])
    cuts = [[cut.steps.first, cut.steps.count] for cut in items._cuts]
    windows = items.of_all_shards
    starts = [windows.first_rows.tobytes(), windows.counts.tobytes(), windows.shift]
    return [cuts, items.panel.geometry.stride, starts, loaded.numpy().tobytes()]


@versions.register
def _(items: WindowItems) -> list[TableVersion]:
    return items.panel.timeline.series.table.versions


@without_padding.register
def _(items: WindowItems) -> tuple[Any, list[Padding | None]]:
    return items, [None] * len(tf_private.nest.flatten(items.structure))


@with_own_state.register
def _(items: WindowItems, reading: Reading) -> Any:
    return dataclasses.replace(items, state=SourceState(reading, size=items.total))
