"""A table's lists, as the plan of Ext>TableDataset."""

import dataclasses
import functools
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import message, tf_private
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.indexed_dataset import shard_bounds
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import flat_outputs
from tfdata_ext._lists.lists import Lists
from tfdata_ext._tables.items import TableItems
from tfdata_ext._tables.relations import padding_of


@dataclasses.dataclass(frozen=True)
class ListForm:
    """What is made of each list. `time` is the leaf that orders it."""

    structure: Any
    size: int | None
    time: Leaf | None

    @functools.cached_property
    def outputs(self) -> list[Output]:
        """Rows are always converted as a batch, even those of a single list."""
        undeclared = functools.partial(dataclasses.replace, has_declared_shape=False)
        return [output.map_leaves(undeclared) for output in flat_outputs(self.structure)]

    def outputs_of_rows(self) -> tuple[Output, ...]:
        times = (self.time, self.time.null_marks()) if self.time else ()
        return (*self.outputs, *(Output((leaf,)) for leaf in times))

    def element_spec(self, batch_shape: list[int | None]) -> Any:
        specs = [
            output.spec(batch_shape if output.place else [*batch_shape, self.size])
            for output in self.outputs
        ]
        return tf_private.nest.pack_sequence_as(self.structure, specs)

    def message(self) -> dict[str, Any]:
        def of_output(output: Output) -> dict[str, Any]:
            rows = output.spec([None])
            return {
                "is_static": output.place is not None,
                "padding": b"".join(map(padding_of, output.leaves)),
                "row_shape": [-1 if size is None else size for size in rows.shape[1:]],
                "ragged_rank": getattr(rows, "ragged_rank", 0),
            }

        outputs = list(map(of_output, self.outputs))
        return {"size": self.size, "has_time": self.time is not None, "outputs": outputs}


class ListItems:
    """One shard of the lists.

    Attributes:
        of_rows: The items of their rows.
    """

    def __init__(self, lists: Lists, form: ListForm, reading: Reading, buffer_bytes: int) -> None:
        self.lists, self.form, self.buffer_bytes = lists, form, buffer_bytes
        self.total = len(lists)
        first, stop = shard_bounds(self.total, reading)
        own, is_loaded = lists.slice(first, stop), lists.members is not None
        self.of_rows = rows = TableItems(
            lists.table,
            form.outputs_of_rows(),
            lists.rows,
            reading,
            INT64_MAX if is_loaded else buffer_bytes,
            has_epochs=True,
            own_rows=own.rows,
        )
        self.state, self.keeps_rows, self.fits_buffer = rows.state, rows.keeps_rows, True
        self._list_bytes = None
        if rows.row_bytes is not None and not is_loaded:
            counts, self._list_bytes = self._measure(rows.block_rows, rows.row_bytes)
            self.fits_buffer = bool(counts @ self._list_bytes.astype(float) <= buffer_bytes)
        self._fields: dict[str, Any] = {"first_list": first, **form.message()}
        with eagerly():  # One copy, which a trace captures instead of holding it as a constant.
            self._fields["starts"] = tf.constant(own.starts, tf.int64)
            self._fields["members"] = tf.constant(own.members) if is_loaded else None

    def _measure(self, block_rows: np.ndarray, row_bytes: np.ndarray) -> tuple[Any, np.ndarray]:
        """For each block, the lists that begin in it and their mean size, over all shards."""
        starts = self.lists.starts
        chosen = self.lists.rows.counts_between(np.append(0, np.cumsum(block_rows)))
        begun = np.searchsorted(starts[:-1], np.append(0, np.cumsum(chosen)))
        counts, rows = np.diff(begun), np.diff(starts[begun])
        sizes = np.ceil(rows * row_bytes.astype(float) / np.maximum(counts, 1))
        return counts, np.minimum(sizes, 2**62).astype(np.int64)

    def list_parts(self) -> list[Any]:
        """What tells these lists from others of the same rows, for any shard."""
        places = [output.place for output in self.form.outputs]
        return [self.lists.digest, self.form.size, self.form.time is not None, places]

    def element_spec(self, batch_shape: list[int | None]) -> Any:
        return self.form.element_spec(batch_shape)

    def signature_parts(self, is_batched: bool) -> list[Any]:
        return [self.of_rows.signature_parts(is_batched=True), self.list_parts()]

    def make_variant(self, is_batched: bool, **arguments: Any) -> tf.Tensor:
        fields = {"lists": self._fields, "row_bytes": self._list_bytes}
        plan, tensors = message.encode(self.of_rows.message(is_batched=True) | fields)
        return ops.ext_table_dataset(plan=plan, tensors=tensors, **arguments)
