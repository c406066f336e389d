"""Turns a user's selectors into a structure of outputs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.arrays import as_column
from tfdata_ext._columns.arrow_types import Level, ListOf, Logical, Scalar, StructOf
from tfdata_ext._columns.category_values import TEXT_KINDS, kind_of_column
from tfdata_ext._columns.leaves import Coding, Leaf, Output, Scaling, zero_of
from tfdata_ext._columns.schema import ColumnPath, Schema, check_readable
from tfdata_ext._columns.selectors import (
    TIME_TYPES,
    Calendar,
    Category,
    Column,
    Future,
    IsNull,
    Observed,
    Scale,
    Stack,
    Static,
)
from tfdata_ext._columns.structure import by_key, not_a_selector


def _value_bytes(what: str, value: Any, scalar: Scalar, dtype: tf.DType) -> bytes:
    """A fill or pad value as one element of `dtype`."""
    if isinstance(value, TIME_TYPES):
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


def _not_stackable(name: str) -> ValueError:
    return ValueError(
        f'Stack takes columns of single numbers or booleans, and "{name}" is not one. '
        "Select it beside the Stack, in a dict or a tuple."
    )


def _needs_series(selector: str) -> ValueError:
    return ValueError(f"{selector} belongs in a TimeseriesDataset. Leave it out here.")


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
        if isinstance(selector, Category | Scale | IsNull | Observed | Calendar):
            leaves = self._derived_leaves(selector, dtype=None, fill=None)
            return Output(leaves, is_stack=len(leaves) > 1)
        if isinstance(selector, Static | Future):
            return self._plan_timed(selector)
        if isinstance(selector, list):
            selector = by_key(selector)
        if isinstance(selector, Mapping):
            return {key: self._plan(value) for key, value in selector.items()}
        if isinstance(selector, tuple):
            return getattr(selector, "_make", tuple)(map(self._plan, selector))
        raise not_a_selector(selector)

    def _plan_timed(self, selector: Static | Future) -> Any:
        raise ValueError(
            f"{type(selector).__name__} belongs in the inputs of a TimeseriesDataset, and cannot "
            f"be nested. Pass {selector.selector!r} by itself."
        )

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
            return Leaf(
                label,
                path,
                dtype,
                fill=fill,
                parses_partition=differs,
                has_own_fill=column.fill is not None,
            )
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
            has_own_fill=column.fill is not None,
        )

    def _plan_stack(self, stack: Stack) -> Output:
        leaves: list[Leaf] = []
        for member in stack.names:
            fill = stack._fill_of(member)
            if isinstance(member, str | Column):
                column = Column(member) if isinstance(member, str) else member
                leaves.append(self._stacked_leaf(column, stack.dtype, fill))
            else:
                leaves += self._derived_leaves(member, stack.dtype, fill)
            if leaves[-1].levels:
                raise _not_stackable(leaves[-1].label)
        return Output(tuple(leaves), is_stack=True)

    def _stacked_leaf(self, column: Column, dtype: tf.DType, fill: Any) -> Leaf:
        path = self.schema.find(column.name)
        logical = self._filled_type(path, fill)
        check_readable(column.name, logical)
        is_shaped = column.shape or column.pad is not None
        if not isinstance(logical, Scalar) or self._is_stored_text(path, logical) or is_shaped:
            raise _not_stackable(column.name)
        return self._leaf(Column(column.name, dtype=dtype, fill=fill), path, logical, ())

    def _is_stored_text(self, path: ColumnPath, scalar: Scalar) -> bool:
        """Unlike the name of a folder, such text is never read as a number."""
        return scalar.dtype == tf.string and path[0] not in self.schema.partitions

    def _derived_leaves(self, selector: Any, dtype: tf.DType | None, fill: Any) -> tuple[Leaf, ...]:
        """`dtype` and `fill` are those of the Stack that the selector is in, if any."""
        if isinstance(selector, Category):
            return (self._category_leaf(selector, dtype or tf.int64),)
        if isinstance(selector, Scale):
            plan = self._per_window_leaf if selector.per_window else self._scale_leaf
            return (plan(selector, dtype or tf.float32, fill),)
        if isinstance(selector, IsNull):
            return (self._is_null_leaf(selector, dtype or tf.bool),)
        if isinstance(selector, Observed):
            return (self._observed_leaf(dtype or tf.bool),)
        return self._calendar_leaves(
            selector, dtype or (tf.float32 if selector.cyclic else tf.int64)
        )

    def _observed_leaf(self, dtype: tf.DType) -> Leaf:
        raise _needs_series("Observed()")

    def _calendar_leaves(self, calendar: Calendar, dtype: tf.DType) -> tuple[Leaf, ...]:
        """One leaf, or a sine and a cosine."""
        raise _needs_series(f'Calendar("{calendar.field}")')

    def _per_window_leaf(self, scale: Scale, dtype: tf.DType, fill: Any) -> Leaf:
        raise _needs_series(f'Scale("{scale.name}", per_window=True)')

    def _values_of(
        self, selector: Category | Scale
    ) -> tuple[ColumnPath, Scalar, tuple[Level, ...]]:
        """The column's path, the type of its values, and the lists that they are in."""
        path = self.schema.find(selector.name)
        logical = self.schema.type_at(path, may_be_absent=True)
        check_readable(selector.name, logical)
        levels = []
        while isinstance(logical, ListOf):
            levels.append(logical.level)
            logical = logical.item
        if isinstance(logical, StructOf):
            members = [f"{selector.name}.{name}" for name in logical.members]
            raise ValueError(
                f'{type(selector).__name__} "{selector.name}" is of a struct. Select one of its '
                f"members: {members!s:.500}."
            )
        assert isinstance(logical, Scalar)
        return path, logical, tuple(levels)

    def _category_leaf(self, category: Category, dtype: tf.DType) -> Leaf:
        name = category.name
        path, scalar, levels = self._values_of(category)
        kind, values = kind_of_column(name, scalar.arrow), category._known()
        differs = kind is not None and len(values) > 0 and values.is_text != (kind in TEXT_KINDS)
        if differs and path[0] not in self.schema.partitions:
            raise ValueError(
                f'Column "{name}" is {scalar.arrow}, so it has none of the values {values!r:.200} '
                "of its Category. Pass values of the column's type, or adapt on this data."
            )
        coding = Coding(values, category.unknown)
        if category.length is None:
            parses = differs and not values.is_text
            return Leaf(name, path, dtype, levels, parses_partition=parses, coding=coding)
        if scalar == arrow_types.NULL:
            levels = levels or (Level(),)
        if len(levels) != 1 or levels[0].axes:
            raise ValueError(
                f'Category "{name}" has length={category.length}, which is for a column with one '
                "list in each row. Leave it out."
            )
        column = Column(
            name, dtype=dtype, shape=[category.length], pad=category._pad_id, truncate=True
        )
        shaped = self._leaf(column, path, arrow_types.NULL, levels)
        return dataclasses.replace(shaped, fill=None, coding=coding)

    def _unscaled_leaf(self, scale: Scale, fill: Any) -> Leaf:
        """The column of a Scale as float64, with its fill."""
        path, scalar, levels = self._values_of(scale)
        if self._is_stored_text(path, scalar):
            raise ValueError(
                f'Scale takes numbers, and "{scale.name}" is {scalar.arrow}. Pass '
                f'Category("{scale.name}") to get ids.'
            )
        return self._leaf(Column(scale.name, dtype=tf.float64, fill=fill), path, scalar, levels)

    def _scale_leaf(self, scale: Scale, dtype: tf.DType, fill: Any) -> Leaf:
        leaf = self._unscaled_leaf(scale, fill)
        scaling = Scaling(*scale._known(), scale.log)
        scaled_fill = None
        if leaf.fill is not None and not np.isnan(raw := np.frombuffer(leaf.fill)).any():
            scaled_fill = scaling.apply(raw).astype(dtype.as_numpy_dtype).tobytes()
        return dataclasses.replace(leaf, dtype=dtype, fill=scaled_fill, scaling=scaling)

    def _is_null_leaf(self, selector: IsNull, dtype: tf.DType) -> Leaf:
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
        return Leaf(selector.name, path, dtype, tuple(levels), marks_nulls=True)
