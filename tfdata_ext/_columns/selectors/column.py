"""Column, which a plain name stands for."""

import dataclasses
import datetime
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.arrays import as_column
from tfdata_ext._columns.arrow_types import Level, ListOf, Logical, Scalar, StructOf
from tfdata_ext._columns.leaves import Leaf, Output, zero_of
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn, filled
from tfdata_ext._columns.schema import ColumnPath, check_readable
from tfdata_ext._columns.selector import Selector, Slot, checked_dtype, checked_name, not_stackable
from tfdata_ext._columns.serving import Server, Step, constant, reading
from tfdata_ext._columns.shaping import Shaping

# What a fill or pad for a column of times may be.
TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def _checked_shape(shape: Any) -> tuple[int | None, ...]:
    if not isinstance(shape, Iterable) or isinstance(shape, str):
        raise TypeError(f"shape must be a list such as [128] or [None, 3], got {shape!r}.")
    name = f"A size in shape={shape!r}"
    return tuple(checks.optional_integer(name, size, minimum=0) for size in shape)


def value_bytes(what: str, value: Any, scalar: Scalar, dtype: tf.DType) -> bytes:
    """A fill or pad value as one element of `dtype`."""
    if isinstance(value, TIME_TYPES):
        try:
            own = as_column(np.array([value]) if isinstance(value, np.generic) else [value])
            value = own.cast(scalar.arrow)[0].value
        except (pa.ArrowException, AttributeError):
            raise ValueError(f"{what} is {value!r}, which is no exact {scalar.arrow}.") from None
    checked = checks.filler(what, value, dtype, "Pass another value or dtype.")
    return checked if isinstance(checked, bytes) else checked.tobytes()


@dataclasses.dataclass
class Column(Selector):
    """One column, with a cast, a fill for nulls, or a dense shape for lists.

    Args:
        name: The column. "a.b" reaches into a struct, unless a column has that name.
        dtype: A cast. To a float it rounds; to an integer it must be exact.
        fill: Replaces nulls and NaN. A null list becomes empty.
        shape: One row's dense shape, with None for a free dimension.
        pad: Pads lists with this value, to `shape` or else to the longest in the batch.
        pad_to_multiple: Rounds free dimensions up, so that XLA sees few shapes.
        truncate: Cuts lists that are longer than `shape`, which are otherwise an error.

    Example:
        >>> table = pa.table({"ids": [[1, 2, 3], [4]]})
        >>> ds = tfe.ArrowDataset(table, tfe.Column("ids", pad=0), batch_size=2)
        >>> next(iter(ds)).numpy().tolist()
        [[1, 2, 3], [4, 0, 0]]
    """

    name: str
    _: dataclasses.KW_ONLY
    dtype: Any = None
    fill: Any = None
    shape: Sequence[int | None] | None = None
    pad: Any = None
    pad_to_multiple: int | None = None
    truncate: bool = False

    def __post_init__(self) -> None:
        self.name = checked_name(self.name)
        self.dtype = None if self.dtype is None else checked_dtype(self.dtype)
        self.shape = None if self.shape is None else _checked_shape(self.shape)
        self.pad_to_multiple = checks.optional_integer("pad_to_multiple", self.pad_to_multiple)
        self.truncate = checks.flag("truncate", self.truncate)
        if self.pad_to_multiple is not None and self.pad is None:
            raise ValueError(f'Column "{self.name}" has pad_to_multiple but no value: add pad=.')
        if self.truncate and self.shape is None:
            raise ValueError(f'Column "{self.name}" has truncate=True but no length: add shape=.')

    def _filled_column(self) -> str:
        return self.name

    def _in_slot(self, slot: Slot) -> "Column":
        return Column(
            self.name, dtype=slot.dtype, fill=slot.fill if self.fill is None else self.fill
        )

    def _plan(self, planner: Planner, slot: Slot | None) -> Any:
        column = self._in_slot(slot) if slot else self
        path = planner.schema.find(self.name)
        # A column that was added later is null in the older files, if it has a fill.
        logical = planner.schema.type_at(path, column.fill is not None or planner.fill_nulls)
        check_readable(self.name, logical)
        is_shaped = self.shape or self.pad is not None
        is_number = isinstance(logical, Scalar) and not planner.is_stored_text(path, logical)
        if slot and (is_shaped or not is_number):
            raise not_stackable(self.name)
        structure = column._expand(planner, path, logical, ())
        if is_shaped and not planner.conventions.takes_shape(structure):
            outputs = tf_private.nest.flatten(structure)
            if not any(output.leaves[0].levels for output in outputs):
                raise ValueError(
                    f'Column "{self.name}" holds no lists, so it takes no shape or pad.'
                )
        return structure

    def _expand(
        self, planner: Planner, path: ColumnPath, logical: Logical, levels: tuple[Level, ...]
    ) -> Any:
        check_readable(".".join(path), logical)
        if isinstance(logical, ListOf):
            return self._expand(planner, path, logical.item, (*levels, logical.level))
        if isinstance(logical, StructOf):
            return planner.conventions.plan_struct(self, path, logical, levels) or {
                name: self._expand(planner, (*path, name), member, levels)
                for name, member in logical.members.items()
            }
        assert isinstance(logical, Scalar)
        return Output((self._leaf(planner, path, logical, levels),))

    def _leaf(
        self, planner: Planner, path: ColumnPath, scalar: Scalar, levels: tuple[Level, ...]
    ) -> Leaf:
        label = ".".join(path)
        dtype = self.dtype or planner.conventions.dtype_of(path, scalar, levels)
        is_text = any(isinstance(value, str | bytes) for value in (self.fill, self.pad))
        if scalar == arrow_types.NULL and is_text:
            dtype = self.dtype or tf.string
        differs = scalar != arrow_types.NULL and (dtype == tf.string) != (scalar.dtype == tf.string)
        if differs and path[0] not in planner.schema.partitions:
            raise ValueError(
                f'Column "{label}" is {scalar.arrow}, which is not cast to {dtype.name}. '
                "Convert it in a map, by tf.strings or a lookup layer."
            )
        if any(level.axes for level in levels[:-1]):
            raise ValueError(f'Column "{label}" is a tensor of lists. Store it as nested lists.')
        fill = zero_of(dtype) if planner.fill_nulls else None
        if self.fill is not None:
            fill = value_bytes(f'The fill of "{label}"', self.fill, scalar, dtype)
        leaf = Leaf(label, path, dtype, fill=fill, has_own_fill=self.fill is not None)
        if not levels:
            return dataclasses.replace(leaf, parses_partition=differs)
        pad = None
        if self.pad is not None:
            pad = value_bytes(f'The pad of "{label}"', self.pad, scalar, dtype)
        return dataclasses.replace(
            leaf,
            levels=levels if self.shape is None else _shaped_levels(self, levels),
            pad=pad,
            pad_multiple=self.pad_to_multiple or 1,
            truncates=self.truncate,
            has_declared_shape=self.shape is not None,
        )

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        encode = functools.partial((self._in_slot(slot) if slot else self)._encode, server)
        if slot:
            return reading(self.name, slot, encode)
        return lambda request: tf.nest.map_structure(encode, request.members(self.name))

    def _encode(self, server: Server, raw: RawColumn) -> Any:
        is_text = any(isinstance(value, str | bytes) for value in (self.fill, self.pad))
        raw = raw.typed(self.dtype or (tf.string if is_text else raw.values.dtype))
        dtype = self.dtype or raw.values.dtype
        fill = constant(f'The fill of "{raw.name}"', self.fill, dtype)
        if fill is None and server.fill_nulls:
            fill = tf.zeros([], dtype)
        convert = functools.partial(filled, raw.name, dtype, fill)
        if not self.shape and self.pad is None:
            return raw.converted(convert, fill is not None)
        shaping = Shaping(raw, self.shape, self.truncate, self.pad_to_multiple or 1)
        raw = shaping.truncated(raw)
        pad = constant(f'The pad of "{raw.name}"', self.pad, dtype)
        return shaping.shaped(raw, raw.converted(convert, fill is not None), pad, fill)


def _shaped_levels(column: Column, levels: tuple[Level, ...]) -> tuple[Level, ...]:
    """The type's levels, with the sizes that `column.shape` declares."""
    own = [size for level in levels for size in level.shape]
    shape = list(column.shape or ())
    misfit = ValueError(
        f'Column "{column.name}" has rows of shape {own}, which shape={shape} does not fit. '
        "Pass a size or None for each dimension, with pad= or truncate=True to change a size."
    )
    if len(shape) < len(levels) or not levels:
        raise misfit
    shaped = []
    for depth, level in enumerate(levels):
        sizes = shape[depth:] if depth == len(levels) - 1 else [shape[depth]]
        if len(sizes) == len(level.shape) and all(
            size in (None, stored) for size, stored in zip(sizes, level.shape, strict=True)
        ):
            shaped.append(level)
            continue
        known = [size for size in sizes if size is not None]
        if len(known) < len(sizes) or len(level.shape) > 1:
            raise misfit
        # More sizes than levels: the last list holds a flattened tensor.
        declared = Level.of_tensor(known, None, False)
        size, stored = declared.size or 0, level.size
        if stored is not None and (
            (size > stored and column.pad is None) or (size < stored and not column.truncate)
        ):
            raise misfit
        is_fixed = stored is not None and size <= stored
        shaped.append(Level.of_tensor(known, None, is_fixed))
    return tuple(shaped)
