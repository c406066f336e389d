"""The steps that a pipeline begins with."""

import copy
import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.eager import can_capture, eagerly
from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.signature import signature
from tfdata_ext._columns.leaves import zero_of
from tfdata_ext._order.items import contents, versions, with_own_state, without_padding
from tfdata_ext._order.row_forms import Padding, is_padded
from tfdata_ext._order.steps import Blocks, Place, Seekable, Step
from tfdata_ext._tables.parts import TableVersion
from tfdata_ext._text.dataset import TokenizedTextDataset
from tfdata_ext._text.kernel import Batching, PlannedText, TextKernelDataset


class Source(Seekable):
    reading: Reading

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset, [])
        self.reading = dataset._reading

    def identity(self) -> int:
        """Of the data, and what is made of it. The same for any shard, seed and batch size."""
        raise NotImplementedError

    @property
    def versions(self) -> list[TableVersion]:
        return []

    def is_empty(self) -> bool:
        return self.length == 0


class Counted(Source):
    """A source whose items can be counted, so that it seeks by arithmetic."""

    name = "table"

    def __init__(self, dataset: IndexedDataset) -> None:
        super().__init__(dataset)
        self.items, self.state = dataset._items, dataset._items.state
        self.length, self.lanes = dataset._length, dataset._lanes
        self.is_batched = self.reading.batch_size is not None

    def places(self, passes: int, elements: int) -> list[Place]:
        passes, elements = self._within_pass(passes, elements)
        return [Place(self, passes, elements * (self.reading.batch_size or 1))]

    def in_blocks(self, rows: int) -> Blocks:
        if self.is_batched:
            return super().in_blocks(rows)
        ragged, paddings = without_padding(self.items)
        reading = dataclasses.replace(self.reading, batch_size=rows, drop_remainder=False)
        blocks = IndexedDataset(ragged, reading, name=None)
        # The padding of a block cannot be told from its values.
        if any(map(is_padded, tf_private.flat_specs(blocks))):
            return Blocks(self.dataset, False, paddings)
        return Blocks(blocks, True, paddings)

    def made_again(self) -> tf.data.Dataset:
        return IndexedDataset(with_own_state(self.items, self.reading), self.reading, name=None)

    def identity(self) -> int:
        return signature(contents(self.items))

    @property
    def versions(self) -> list[TableVersion]:
        return versions(self.items)


class Text(Source):
    name = "text"
    is_plain_text = True

    def __init__(self, dataset: TokenizedTextDataset) -> None:
        super().__init__(dataset)
        self.state, self._plan, self._batching = dataset._state, dataset._plan, dataset._batching
        self.is_batched = bool(self._batching.sizes)

    def places(self, passes: int, elements: int) -> list[Place]:
        return [Place(self, passes, elements)]

    def _read_count(self, limit: int) -> int:
        if self._batching.boundaries:
            batches = self.dataset.take(limit)
            return int(batches.reduce(tf.constant(0, tf.int64), lambda count, _: count + 1))
        size = self._batching.sizes[0] if self.is_batched else 1
        lines = self._lines(limit * size)
        return lines // size if self._batching.drop_remainder else -(-lines // size)

    def _lines(self, limit: int) -> int:
        """Takes none of the dataset's epochs."""
        lines = 0
        with eagerly():
            for block in self.dataset._in_blocks(min(limit, 4096)):
                lines += int(tf_private.nest.flatten(block)[0].nrows())
                if lines >= limit:
                    return limit
        return lines

    def is_empty(self) -> bool:
        drops = self.is_batched and self._batching.drop_remainder
        least = min(self._batching.sizes) if drops else 1
        return can_capture() and self._lines(least) < least

    def in_blocks(self, rows: int) -> Blocks:
        if self.is_batched:
            return super().in_blocks(rows)
        multiple = self._batching.pad_to_multiple
        specs = tf_private.flat_specs(self.dataset)
        paddings = [Padding(zero_of(own.dtype), multiple) if multiple else None for own in specs]
        blocks = TextKernelDataset(self._plan, Batching(sizes=(rows,)), state=self.state)
        options = tf_private.options_of(self.dataset)
        return Blocks(blocks.with_options(options), True, paddings)

    def made_again(self) -> tf.data.Dataset:
        if self._batching.boundaries:  # A function of the user's may choose the buckets.
            return self.dataset
        lines, again = TextKernelDataset(self._plan, self._batching), copy.copy(self.dataset)
        again._state = lines.state
        PlannedText.__init__(again, self._plan, lines.state.seeking(lines), name=None)
        return again

    def identity(self) -> int:
        plan, batching = self._plan, self._batching
        lines = [plan.encoding, plan.newline, plan.delimiter, plan.max_length, plan.truncate]
        tokens = [plan.skip_blank, plan.add_bos, plan.add_eos]
        buckets = [batching.boundaries, batching.sizes] if batching.boundaries else None
        sides = [side.signature_parts() for side in plan.sides]
        return signature(sides, lines, tokens, plan.shuffle_buffer_size, buckets)


def sources_of(pipeline: Step) -> list[Source]:
    return [step for step in pipeline.all_steps() if isinstance(step, Source)]


class Packed(Seekable):
    """`pack`, which packs its input from the start. `inputs` are our datasets before it."""

    def __init__(self, dataset: Any, inputs: list[Step]) -> None:
        super().__init__(dataset, inputs)
        self.state, packing = dataset._state, dataset._packing
        self.length, self.is_endless, self.obstacle = None, True, None
        self._rows = packing.batch_size or 1
        self.is_batched = packing.batch_size > 0
        rows = "split" if packing.split else f"open_rows={packing.open_rows}"
        self.name = f"pack[{packing.length}, {rows}, batch_size={packing.batch_size}]"

    def places(self, passes: int, elements: int) -> list[Place]:
        starts = [place for own in self.inputs for place in own.places(0, 0)]
        return [Place(self, 0, elements * self._rows), *starts]

    def in_blocks(self, rows: int) -> Blocks:
        singles = super().in_blocks(rows)
        if self.is_batched:
            return singles
        return Blocks(self.dataset._batched(rows, False, None), True, singles.paddings)
