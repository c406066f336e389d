"""The rows of an open table, as the plan of Ext>TableDataset."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import interruptible, message, tf_private
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.indexed_dataset import IndexedDataset, shard_bounds
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.signature import signature
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._columns.leaves import Leaf, all_leaves, plan_message, value_lists
from tfdata_ext._columns.plan_signature import plan_signature
from tfdata_ext._columns.planner import flat_outputs
from tfdata_ext._tables.adjustments import adjustments_for, stored_paths_for
from tfdata_ext._tables.buffering import plan_buffering
from tfdata_ext._tables.joins import Join, has_relations
from tfdata_ext._tables.parts import ROW_COLUMN
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.sharing import deposit_table
from tfdata_ext._tables.table import OpenTable

DEFAULT_BUFFER_BYTES = 256 << 20
# From so many on, a load is worth a thread of its own, so that Ctrl-C is heard.
_SLOW_LOAD_ROWS = 1 << 20
_PLAN_VERSION = 1  # As TablePlan::kVersion in the kernels.


def _with_column(leaf: Leaf) -> Leaf:
    """A leaf that reads nothing goes by the rows' numbers, which every file has."""
    return leaf if leaf.path else dataclasses.replace(leaf, path=(ROW_COLUMN,))


def _share_table(held: pa.Table, leaves: list[Leaf]) -> tuple[int, np.ndarray]:
    """The ticket for the selected columns, and the rows of each of their batches."""
    names = {leaf.path[0] for leaf in leaves}
    selected = held.select([i for i, name in enumerate(held.column_names) if name in names])
    batches = [batch for batch in selected.to_batches() if batch.num_rows]
    rows = [batch.num_rows for batch in batches] if selected.num_columns else [held.num_rows]
    return deposit_table(selected.schema, batches), np.array(rows, np.int64)


class TableItems:
    """One shard of the selected rows, converted as `structure` plans."""

    def __init__(
        self,
        table: OpenTable,
        structure: Any,
        rows: Rows,
        reading: Reading,
        buffer_bytes: int = DEFAULT_BUFFER_BYTES,
        loads_whole_table: bool = False,
        has_epochs: bool = False,
        own_rows: Rows | None = None,
    ) -> None:
        """`own_rows` are the shard's, if that is not an equal share of `rows`."""
        self.total = len(rows)
        self.table, self.rows, self.buffer_bytes = table, rows, buffer_bytes
        self._structure = structure
        outputs = flat_outputs(structure)
        self.join = Join(outputs, loads_whole_table) if has_relations(outputs) else None
        outputs = self.join.own_outputs if self.join else outputs
        self._outputs = [output.map_leaves(_with_column) for output in outputs]
        leaves = all_leaves(self._outputs)

        ticket, block_rows = 0, [part.block_rows for part in table.parts]
        if table.in_memory is not None:
            ticket, block_rows[0] = _share_table(table.in_memory, leaves)
        paths = [part.for_kernel for part in table.parts]
        self.state = SourceState(reading, ticket, [] if ticket else paths, self.total)

        if own_rows is None:
            own_rows = rows.slice(*shard_bounds(self.total, reading))
        buffering = plan_buffering(table, self._outputs, rows, own_rows, reading, buffer_bytes)
        self.fits_buffer = buffering.fits_buffer
        self.keeps_rows = has_epochs and buffering.can_keep_rows
        blocks = np.concatenate(
            [
                np.column_stack(
                    [np.full_like(counts, file), np.arange(len(counts)), counts, counts * 0]
                )
                for file, counts in enumerate(block_rows)
            ]
        )
        blocks[:, 3] = buffering.block_bytes
        has_rows = blocks[:, 2] > 0
        # For each block that has rows: how many and, for a shuffle, the size of one.
        self.block_rows = blocks[has_rows, 2]
        self.row_bytes = None if buffering.row_bytes is None else buffering.row_bytes[has_rows]
        adjustments = list(adjustments_for(table, leaves))
        stored_paths = stored_paths_for(table, leaves)
        self._fields = {
            "version": _PLAN_VERSION,
            "paths": np.array(paths, object),
            "files": np.array([(part.format, part.digest) for part in table.parts], np.int64),
            "blocks": blocks[has_rows],
            "row_bytes": self.row_bytes,
            "adjustments": np.array([row[:5] for row in adjustments], np.int64).reshape(-1, 5),
            "stored_paths": stored_paths or None,
            **own_rows.op_arguments(),
            "addressable": table.is_addressable,
            "pool_bytes": buffer_bytes,
            "loads_whole_table": loads_whole_table,
        }
        digests, windows = [part.digest for part in table.parts], None
        if reading.shuffle and not table.is_addressable:
            sizes = blocks if buffering.row_bytes is None else buffering.row_bytes
            windows = [buffer_bytes, sizes.tolist()]
        self._signature = signature(
            digests, adjustments + stored_paths, own_rows.signature_parts(), windows
        )
        self._of_all_shards = digests, rows, windows
        with eagerly():  # One copy, which a trace captures instead of holding it as a constant.
            self._fields["row_map"] = tf.constant(self._fields["row_map"])
            texts = [own.text for own in adjustments]
            self._fields["adjustment_texts"] = tf.constant(texts, tf.string)
            self._values = {own: tf.constant(own.packed()) for own in value_lists(self._outputs)}
        if self.join:
            self.join.load()

    @functools.cached_property
    def identity(self) -> int:
        """Of the data and its order, for any shard and columns. In memory it knows only rows."""
        digests, rows, windows = self._of_all_shards
        sides = [self.join.identity] if self.join else []
        return signature(digests, rows.signature_parts(), windows, *sides)

    def element_spec(self, batch_shape: list[int | None]) -> Any:
        return tf_private.nest.map_structure(lambda own: own.spec(batch_shape), self._structure)

    def signature_parts(self, is_batched: bool) -> list[Any]:
        sides = self.join.signature_parts() if self.join else []
        return [self._signature, plan_signature(self._outputs, is_batched), *sides]

    def message(self, is_batched: bool) -> dict[str, Any]:
        """What TablePlan in the kernels reads."""
        fields = self._fields | {"related": self.join and self.join.tensor()}
        return fields | plan_message(self._outputs, is_batched, self._values.__getitem__)

    def make_variant(self, is_batched: bool, **arguments: Any) -> tf.Tensor:
        plan, tensors = message.encode(self.message(is_batched))
        return ops.ext_table_dataset(plan=plan, tensors=tensors, **arguments)


def load(table: OpenTable, structure: Any, rows: Rows) -> Any:
    """These rows, at least one, as a single eager batch."""
    reading = Reading(batch_size=len(rows))
    with eagerly():
        items = TableItems(table, structure, rows, reading, loads_whole_table=True)
        batch = IndexedDataset(items, reading, name=None)
        is_quick = len(rows) < _SLOW_LOAD_ROWS
        return batch.get_single_element() if is_quick else next(interruptible.elements(batch))
