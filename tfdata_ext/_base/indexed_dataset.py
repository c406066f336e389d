"""What the sources with countable items share: the Python side of IndexedDataset."""

import dataclasses
import functools
from typing import Any, Protocol

import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._base.batch_fusion import FusesBatch
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.signature import signature
from tfdata_ext._base.source_state import SourceState


class Items(Protocol):
    """One shard of a source, which can be read with any batch size."""

    # Of all shards together.
    total: int
    state: SourceState

    def element_spec(self, batch_shape: list[int | None]) -> Any: ...

    def signature_parts(self, is_batched: bool) -> list[Any]: ...

    def make_variant(self, is_batched: bool, **arguments: Any) -> tf.Tensor: ...


def shard_bounds(total: int, reading: Reading) -> tuple[int, int]:
    count, index = reading.shard_count, reading.shard_index
    return total * index // count, total * (index + 1) // count


class IndexedDataset(FusesBatch, tf_private.Source):
    def __init__(
        self, items: Items, reading: Reading, name: str | None, max_batches: int | None = None
    ) -> None:
        self._items = items
        self._reading = reading
        is_batched = reading.batch_size is not None
        if max_batches is None:
            max_batches = INT64_MAX
            if reading.batch_size and reading.drop_remainder:
                max_batches = items.total // reading.shard_count // reading.batch_size
        start, stop = shard_bounds(items.total, reading)
        whole, rest = divmod(stop - start, reading.batch_size or 1)
        self._length = min(whole + (rest > 0 and not reading.drop_remainder), max_batches)
        op = functools.partial(
            items.make_variant,
            is_batched,
            state=items.state.tensor(),
            signature=signature(reading.signature_parts(), items.signature_parts(is_batched)),
            batch_size=reading.batch_size or 0,
            drop_remainder=reading.drop_remainder,
            max_batches=max_batches,
            shuffle=reading.shuffle,
        )
        super().__init__(op, items.element_spec(reading.batch_shape), name)
        tf_private.mark_batched(self, reading.batch_size)

    def seek(self, epoch: int = 0, batch: int = 0) -> None:
        """Says where the next iterator that is read begins. Later epochs follow on, whole.

        It holds for datasets made from this one too. Nothing before that place is decoded. With
        Keras's `fit`, use `tfdata_ext.callbacks.Resume` instead.

        Args:
            epoch: Counted from 0.
            batch: How many elements to pass over. At or past the epoch's end, it runs on into
                later epochs.

        Example:
            >>> rows = tfe.ArrowDataset({"x": np.arange(6)}, "x", batch_size=2)
            >>> rows.seek(epoch=3, batch=2)
            >>> [batch.numpy().tolist() for batch in rows.repeat(2)]
            [[4, 5], [0, 1], [2, 3], [4, 5]]
        """
        epoch, batch = checks.integer("epoch", epoch, 0), checks.integer("batch", batch, 0)
        later, batch = divmod(batch, self._length) if self._length else (0, 0)
        self._items.state.seek(epoch + later, batch * (self._reading.batch_size or 1))

    def _batched(self, batch_size: int, drop_remainder: bool, name: str | None) -> Any:
        if self._reading.batch_size is not None:
            return None
        reading = dataclasses.replace(
            self._reading, batch_size=batch_size, drop_remainder=drop_remainder
        )
        fused = object.__new__(type(self))
        # `batch` keeps every whole batch, even one that the other shards lack.
        IndexedDataset.__init__(fused, self._items, reading, name or self._name, INT64_MAX)
        return fused
