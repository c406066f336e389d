"""Turns a user's selectors into a structure of outputs."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.arrays import as_column
from tfdata_ext._columns.arrow_types import Level, ListOf, Logical, Scalar, StructOf
from tfdata_ext._columns.leaves import Leaf, Output, zero_of
from tfdata_ext._columns.schema import ColumnPath, Schema, check_readable
from tfdata_ext._columns.selectors import Column, Future, IsNull, Stack, Static

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def _value_bytes(what: str, value: Any, scalar: Scalar, dtype: tf.DType) -> bytes:
    """A fill or pad value as one element of `dtype`."""
    if isinstance(value, _TIMES):
        try:
            own = as_column(np.array([value]) if isinstance(value, np.generic) else [value])
            value = own.cast(scalar.arrow)[0].value
        except (pa.ArrowException, AttributeError):
            raise ValueError(f"{what} is {value!r}, which is no exact {scalar.arrow}.") from None
    checked = checks.filler(what, value, dtype, "Pass another value or dtype.")
    return checked if isinstance(checked, bytes) else checked.tobytes()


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


def _key_of(selector: Any) -> str:
    if isinstance(selector, Static | Future):
        return _key_of(selector.selector)
    if isinstance(selector, Column | IsNull):
        return selector.name
    if isinstance(selector, str):
        return selector
    if isinstance(selector, int):
        raise TypeError(f"Columns are selected by name, got the number {selector}. Pass a string.")
    error = ValueError if isinstance(selector, Stack) else TypeError
    raise error(
        f"A list of columns becomes a dict by name, and {selector!r:.200} has no name. "
        "Put it in a dict or a tuple."
    )


def flat_outputs(structure: Any) -> list[Any]:
    outputs = tf_private.nest.flatten(structure)
    if not outputs:
        raise ValueError("No column is selected. Select at least one that has values.")
    return outputs


class Planner:
    """Plans the outputs for one table. Subclasses change the defaults."""

    def __init__(self, schema: Schema, fill_nulls: Any = False) -> None:
        self.schema = schema
        self.fill_nulls = checks.flag("fill_nulls", fill_nulls)

    def plan(self, selector: Any) -> Any:
        """The structure of an element, with an Output for each tensor."""
        return self._plan(self.schema.default_names if selector is None else selector)

    def _plan(self, selector: Any) -> Any:
        if isinstance(selector, str):
            selector = Column(selector)
        elif hasattr(selector, "tolist"):  # Such as a DataFrame's columns.
            selector = selector.tolist()
        if isinstance(selector, Column):
            return self._plan_column(selector)
        if isinstance(selector, Stack):
            return self._plan_stack(selector)
        if isinstance(selector, IsNull):
            return self._plan_is_null(selector)
        if isinstance(selector, Static | Future):
            return self._plan_timed(selector)
        if isinstance(selector, list):
            return self._plan_list(selector)
        if isinstance(selector, Mapping):
            return {key: self._plan(value) for key, value in selector.items()}
        if isinstance(selector, tuple):
            return getattr(selector, "_make", tuple)(map(self._plan, selector))
        raise TypeError(
            "Columns are selected by a name, Column, Stack or IsNull, or by a list, tuple or dict "
            f"of those, got {selector!r:.200}."
        )

    def _plan_timed(self, selector: Static | Future) -> Any:
        raise ValueError(
            f"{type(selector).__name__} belongs in the inputs of a TimeseriesDataset, and cannot "
            f"be nested. Pass {selector.selector!r} by itself."
        )

    def _plan_list(self, selectors: list[Any]) -> dict[str, Any]:
        planned = {}
        for selector in selectors:
            key = _key_of(selector)
            if key in planned:
                raise ValueError(f'"{key}" is twice in a list. Give each a key in a dict.')
            planned[key] = self._plan(selector)
        return planned

    def _plan_column(self, column: Column) -> Any:
        path = self.schema.find(column.name)
        structure = self._expand(column, path, self._filled_type(path, column.fill), ())
        if (column.shape or column.pad is not None) and not self._has_lists(structure):
            raise ValueError(f'Column "{column.name}" holds no lists, so it takes no shape or pad.')
        return structure

    def _filled_type(self, path: ColumnPath, fill: Any) -> Logical:
        """A column that was added later is null in the older files, if it has a fill."""
        return self.schema.type_at(path, may_be_absent=fill is not None or self.fill_nulls)

    def _has_lists(self, structure: Any) -> bool:
        outputs = tf_private.nest.flatten(structure)
        return any(not isinstance(o, Output) or o.leaves[0].levels for o in outputs)

    def _expand(
        self, column: Column, path: ColumnPath, logical: Logical, levels: tuple[Level, ...]
    ) -> Any:
        check_readable(".".join(path), logical)
        if isinstance(logical, ListOf):
            return self._expand(column, path, logical.item, (*levels, logical.level))
        if isinstance(logical, StructOf):
            return {
                name: self._expand(column, (*path, name), member, levels)
                for name, member in logical.members.items()
            }
        assert isinstance(logical, Scalar)
        return Output((self._leaf(column, path, logical, levels),))

    def _default_dtype(self, path: ColumnPath, scalar: Scalar) -> tf.DType:
        return scalar.dtype

    def _leaf(
        self, column: Column, path: ColumnPath, scalar: Scalar, levels: tuple[Level, ...]
    ) -> Leaf:
        label = ".".join(path)
        dtype = column.dtype or self._default_dtype(path, scalar)
        is_text = any(isinstance(value, str | bytes) for value in (column.fill, column.pad))
        if scalar == arrow_types.NULL and is_text:
            dtype = column.dtype or tf.string
        differs = scalar != arrow_types.NULL and (dtype == tf.string) != (scalar.dtype == tf.string)
        if differs and path[0] not in self.schema.partitions:
            raise ValueError(
                f'Column "{label}" is {scalar.arrow}, which is not cast to {dtype.name}. '
                "Convert it in a map, by tf.strings or a lookup layer."
            )
        if any(level.axes for level in levels[:-1]):
            raise ValueError(f'Column "{label}" is a tensor of lists. Store it as nested lists.')
        fill = zero_of(dtype) if self.fill_nulls else None
        if column.fill is not None:
            fill = _value_bytes(f'The fill of "{label}"', column.fill, scalar, dtype)
        if not levels:
            return Leaf(label, path, dtype, fill=fill, parses_partition=differs)
        pad = None
        if column.pad is not None:
            pad = _value_bytes(f'The pad of "{label}"', column.pad, scalar, dtype)
        return Leaf(
            label,
            path,
            dtype,
            levels if column.shape is None else _shaped_levels(column, levels),
            fill,
            pad,
            pad_multiple=column.pad_to_multiple or 1,
            truncates=column.truncate,
            has_declared_shape=column.shape is not None,
        )

    def _plan_stack(self, stack: Stack) -> Output:
        leaves = []
        for name in stack.names:
            path = self.schema.find(name)
            fill = stack.fill.get(name) if isinstance(stack.fill, dict) else stack.fill
            logical = self._filled_type(path, fill)
            check_readable(name, logical)
            is_partition = name in self.schema.partitions
            if not isinstance(logical, Scalar) or (logical.dtype == tf.string and not is_partition):
                raise ValueError(
                    f'Stack takes columns of single numbers or booleans, and "{name}" is not one. '
                    "Select it beside the Stack, in a dict or a tuple."
                )
            column = Column(name, dtype=stack.dtype, fill=fill)
            leaves.append(self._leaf(column, path, logical, ()))
        return Output(tuple(leaves), is_stack=True)

    def _plan_is_null(self, selector: IsNull) -> Output:
        path = self.schema.find(selector.name)
        logical = self.schema.type_at(path, may_be_absent=True)
        check_readable(selector.name, logical)
        # A member of a list of structs has a mark for each struct.
        outer = (
            self.schema.type_at(path[:-1], may_be_absent=True)
            if len(path) > 1
            else arrow_types.NULL
        )
        levels = []
        while isinstance(outer, ListOf):
            levels.append(outer.level)
            outer = outer.item
        return Output((Leaf(selector.name, path, tf.bool, tuple(levels), marks_nulls=True),))
