"""What the sources with countable items share: the Python side of IndexedDataset."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf

from tfdata_ext._base import checks, tf_private, workers
from tfdata_ext._base.batch_fusion import FusesBatch
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.errors import warn
from tfdata_ext._base.reading import RELEASED_LANES, Reading
from tfdata_ext._base.signature import signature
from tfdata_ext._base.source_state import SourceState


class Items(Protocol):
    """One shard of a source, which can be read with any batch size."""

    # Of all shards together.
    total: int
    state: SourceState
    # Whether any item can be had at any time, or all fit the shuffle buffer with all columns.
    fits_buffer: bool
    # Whether what is decoded stays for later epochs.
    keeps_rows: bool

    def element_spec(self, batch_shape: list[int | None]) -> Any: ...

    def signature_parts(self, is_batched: bool) -> list[Any]: ...

    def make_variant(self, is_batched: bool, **arguments: Any) -> tf.Tensor: ...


def shard_bounds(total: int, reading: Reading) -> tuple[int, int]:
    count, index = reading.shard_count, reading.shard_index
    return total * index // count, total * (index + 1) // count


def _batches_of_each_shard(total: int, reading: Reading) -> int:
    step = reading.shard_count * (reading.batch_size or 1)
    if reading.pad_remainder:
        return -(-total // step)
    return total // step if reading.batch_size and reading.drop_remainder else INT64_MAX


def _order_attrs(items: Items, reading: Reading, lanes: int) -> dict[str, Any]:
    """ORDER_ATTRS in the kernels."""
    if lanes == RELEASED_LANES:
        return {}
    owned = max(lanes // reading.shard_count, 1)
    specs = tf_private.nest.flatten(items.element_spec([None])) if reading.pad_remainder else []
    return {
        "lanes": owned * reading.shard_count,
        "first_lane": owned * reading.shard_index,
        "owned_lanes": owned,
        "total_items": items.total,
        "keeps_rows": items.keeps_rows,
        "row_shapes": [spec.shape[1:] for spec in specs],
    }


def offer_released(state: SourceState, reading: Reading, make: Callable[[Reading], Items]) -> None:
    """For stored checkpoints of format 1, where `make` plans the items as that did."""
    reading = reading.as_released()

    def make_twin(batch_size: int, drop_remainder: bool, max_batches: int) -> tf.data.Dataset:
        own = dataclasses.replace(
            reading, batch_size=batch_size or None, drop_remainder=drop_remainder
        )
        return IndexedDataset(make(own), own, None, max_batches)

    state.offer_released(make_twin)


class IndexedDataset(FusesBatch, tf_private.Source):
    def __init__(
        self, items: Items, reading: Reading, name: str | None, max_batches: int | None = None
    ) -> None:
        # What a subclass has set, which its batched copy needs too.
        self._own_attributes = dict(vars(self))
        self._items = items
        self._reading = reading
        is_batched = reading.batch_size is not None
        if max_batches is None:
            max_batches = _batches_of_each_shard(items.total, reading)
        start, stop = shard_bounds(items.total, reading)
        whole, rest = divmod(stop - start, reading.batch_size or 1)
        self._length = min(whole + (rest > 0 and not reading.drop_remainder), max_batches)
        if reading.pad_remainder:
            self._length = max_batches
        has_lanes = reading.shuffle or reading.lanes == RELEASED_LANES
        self._lanes = reading.lanes_for(items.fits_buffer) if has_lanes else 1
        op = functools.partial(
            items.make_variant,
            is_batched,
            state=items.state.tensor(),
            signature=signature(reading.signature_parts(), items.signature_parts(is_batched)),
            batch_size=reading.batch_size or 0,
            drop_remainder=reading.drop_remainder,
            max_batches=max_batches,
            shuffle=reading.shuffle,
            **_order_attrs(items, reading, self._lanes),
        )
        spec = items.element_spec(reading.batch_shape)
        super().__init__(op, spec, name, is_sharded=reading.has_shard)
        tf_private.mark_batched(self, reading.batch_size)

    def rebatch(self, *args: Any, **kwargs: Any) -> tf.data.Dataset:
        """As `tf.data.Dataset.rebatch`.

        Example:
            >>> rows = tfe.ArrowDataset({"x": np.arange(4)}, "x", batch_size=4)
            >>> [batch.numpy().tolist() for batch in rows.rebatch(3)]
            [[0, 1, 2], [3]]
        """
        # How Keras begins to shard, by a distribution that may be newer than this dataset.
        if self._reading.has_shard:
            workers.check_keras_leaves_it_whole(
                (self._reading.shard_count, self._reading.shard_index)
            )
        return super().rebatch(*args, **kwargs)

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

    def _warn_if_keys_are_out_of_line(self) -> None:
        if self._reading.shuffle:
            warn(
                "keys() is in unshuffled order, so it does not line up with this dataset's "
                "batches. To join predictions back, predict on a dataset with shuffle=False."
            )

    def _bounds_of_keys(self) -> tuple[int, int]:
        """Of the items that this shard gives when it is not shuffled."""
        self._warn_if_keys_are_out_of_line()
        start, stop = shard_bounds(self._items.total, self._reading)
        return start, min(stop, start + self._length * (self._reading.batch_size or 1))

    def _batched(self, batch_size: int, drop_remainder: bool, name: str | None) -> Any:
        if self._reading.batch_size is not None:
            return None
        reading = dataclasses.replace(
            self._reading, batch_size=batch_size, drop_remainder=drop_remainder
        )
        fused: Any = object.__new__(type(self))
        vars(fused).update(self._own_attributes)
        # `batch` keeps every whole batch, even one that the other shards lack.
        IndexedDataset.__init__(fused, self._items, reading, name or self._name, INT64_MAX)
        return fused
