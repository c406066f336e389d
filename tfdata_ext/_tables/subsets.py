"""`subset_by`: a part of the rows, chosen by a hash of their key.

Users rely on a key staying on its side, so nothing that goes into the hash may change. A value
counts by its text in the kernels, and a time by its seconds and nanoseconds.
"""

import dataclasses
import math
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.category_values import CategoryValues
from tfdata_ext._columns.leaves import Coding, Leaf, Output, zero_of
from tfdata_ext._columns.schema import Schema, check_readable
from tfdata_ext._tables.in_memory import check_order_repeats
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.rows import Rows, checked_fractions
from tfdata_ext._tables.scan import scan
from tfdata_ext._tables.table import OpenTable

_BATCH_ROWS = 128 << 10
HASHING = Coding(CategoryValues.checked("", []), unknown=2**62)
_NANOSECONDS = 10**9
# Of a hash, which is as many as a float64 holds.
_PLACE_BITS = 53


def _mixed(words: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words ^ (words >> np.uint64(31))


@dataclasses.dataclass(frozen=True)
class _Key:
    """One column of the key. `tick` is the nanoseconds in a unit of time, and None for no time."""

    outputs: tuple[Output, ...]
    tick: int | None

    @classmethod
    def of(cls, schema: Schema, name: str) -> "_Key":
        path = schema.find(name)
        logical = schema.type_at(path)
        check_readable(name, logical)
        if not isinstance(logical, arrow_types.Scalar):
            raise ValueError(
                f'subset_by takes columns of single values, and "{name}" holds lists or structs. '
                'Name another column, or a member as "a.b".'
            )
        if not pa.types.is_temporal(logical.arrow):
            return cls((Output((Leaf(name, path, tf.int64, coding=HASHING),)),), None)
        ticks = Leaf(name, path, tf.int64, fill=zero_of(tf.int64))
        outputs = Output((ticks,)), Output((ticks.null_marks(),))
        return cls(outputs, arrow_types.tick_nanoseconds(logical.arrow))

    def words(self, values: np.ndarray, is_null: np.ndarray | None = None) -> np.ndarray:
        """A uint64 for each value, and 0 for a null."""
        if self.tick is None or is_null is None:
            return values.view(np.uint64)
        seconds, rest = np.divmod(values, max(_NANOSECONDS // self.tick, 1))
        seconds *= max(self.tick // _NANOSECONDS, 1)
        words = _mixed(seconds.view(np.uint64)) + (rest * self.tick).view(np.uint64)
        return np.where(is_null, np.uint64(0), words)


def checked_key(argument: str, key: Any) -> list[str]:
    names = list(key) if isinstance(key, list | tuple) else [key]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{argument} must be a column's name or a list of names, got {key!r:.200}.")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{argument} must name at least one column, and each once, got {names}.")
    return names


def _flags_by_key(table: OpenTable, keys: list[_Key], start: float, stop: float) -> RowFlags:
    """For each row of the table, whether its key hashes into [start, stop)."""
    low, high = (np.uint64(math.ceil(own * 2**_PLACE_BITS)) for own in (start, stop))
    keep, row = RowFlags.none_of(table.rows), 0
    outputs = tuple(key.outputs for key in keys)
    for batch in scan(table, outputs, Rows(range(table.rows)), _BATCH_ROWS):
        hashes = np.zeros(len(batch[0][0]), np.uint64)
        for key, tensors in zip(keys, batch, strict=True):
            hashes = _mixed(hashes + key.words(*map(np.asarray, tensors)))
        places = hashes >> np.uint64(64 - _PLACE_BITS)
        keep.add(row, (low <= places) & (places < high))
        row += len(places)
    return keep


def subset_of(table: OpenTable, rows: Rows, subset: Any, subset_by: Any) -> Rows:
    if subset_by is None:
        kept = rows.subset(subset)
        if len(kept) < len(rows):
            advice = "Add subset_by= with a key, or give each call one pyarrow.table(query)."
            check_order_repeats(table.in_memory, f"subset={subset}", advice)
        return kept
    keys = [_Key.of(table.schema, name) for name in checked_key("subset_by", subset_by)]
    if subset is None:
        raise ValueError(f"subset_by={subset_by!r} needs the part to keep. Add subset=(0, 0.9).")
    start, stop = checked_fractions(subset)
    return rows.where(_flags_by_key(table, keys, start, stop)) if rows else rows
