"""Encoder: what the kernels do to columns, in stock ops, for serving."""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.eager import eagerly
from tfdata_ext._columns.category_values import CategoryValues
from tfdata_ext._columns.selectors import Category, Column, IsNull, Scale, Stack
from tfdata_ext._columns.structure import by_key, map_selectors, not_a_selector
from tfdata_ext._preprocessing.raw_columns import RawColumn, Shaping, checked, exact_cast, find

_Step = Callable[[Mapping[str, Any]], Any]
_MISSING = -1
# From 2 to this power on, a float may be the rounding of another integer.
_EXACT_BITS = {tf.bfloat16: 8, tf.float16: 11, tf.float32: 24, tf.float64: 53}


def _constant(what: str, value: Any, dtype: tf.DType) -> tf.Tensor | None:
    advice = "Pass another value or dtype, and a time as its number."
    return None if value is None else tf.constant(checks.filler(what, value, dtype, advice), dtype)


def _table_of(values: CategoryValues) -> tf.lookup.StaticHashTable:
    with eagerly():
        keys = tf.constant(values.texts.to_numpy(zero_copy_only=False), tf.string)
        places = tf.range(len(values), dtype=tf.int64)
        return tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, places), _MISSING
        )


def _unrounded(name: str, values: tf.Tensor) -> tf.Tensor:
    if not values.dtype.is_floating:
        return values
    message = (
        f'Column "{name}" is {values.dtype.name}, which rounds large integers. Pass integers, with '
        "nulls as a pair (values, is_null), in place of"
    )
    return checked(values, tf.abs(values) < 2.0 ** _EXACT_BITS[values.dtype], message, values)


def _texts(category: Category, values: tf.Tensor, is_null: tf.Tensor) -> tf.Tensor:
    known, is_text = category._known(), values.dtype == tf.string
    if len(known) and known.is_text != is_text:
        raise TypeError(
            f'Column "{category.name}" is {values.dtype.name}, so it has none of the values '
            f"{known!r:.200} of its Category. Pass it in the type that it is stored in."
        )
    if not is_text and values.dtype != tf.uint64:
        # pandas holds integers with nulls as floats.
        values = tf.where(is_null, tf.zeros_like(values), values)
        values = exact_cast(category.name, _unrounded(category.name, values), tf.int64)
    return values if is_text else tf.strings.as_string(values)


def _ids(category: Category, table: Any, values: tf.Tensor, is_null: tf.Tensor) -> tf.Tensor:
    texts = _texts(category, values, is_null)
    places = tf.zeros_like(texts, tf.int64) + _MISSING if table is None else table.lookup(texts)
    if not category.unknown:
        problem = f'Column "{category.name}" is a Category with unknown=0, which has no id for'
        places = checked(places, ~is_null, f"{problem} a null.")
        return checked(places, places != _MISSING, f"{problem} the value", texts)
    hashed = 1 + tf.strings.to_hash_bucket_fast(texts, category.unknown)
    ids = tf.where(places == _MISSING, hashed, places + category._first_id)
    return tf.where(is_null, tf.zeros_like(ids), ids)


def _scaled(scale: Scale, fill: Any, dtype: tf.DType, values: tf.Tensor, is_null: tf.Tensor) -> Any:
    center, deviation = (tf.constant(own, tf.float64) for own in scale._known())
    null = _constant(f'The fill of "{scale.name}"', np.nan if fill is None else fill, tf.float64)
    raw = tf.where(is_null, null, exact_cast(scale.name, values, tf.float64))
    if scale.log:
        raw = tf.sign(raw) * tf.math.log1p(tf.abs(raw))
    return tf.cast(
        tf.where(tf.math.is_nan(raw), tf.zeros_like(raw), (raw - center) / deviation), dtype
    )


def _filled(name: str, dtype: tf.DType, fill: Any, values: tf.Tensor, is_null: tf.Tensor) -> Any:
    cast = exact_cast(name, tf.where(is_null, tf.zeros_like(values), values), dtype)
    if fill is None and not dtype.is_floating:
        advice = f'Pass Column("{name}", fill=...) or fill_nulls=True.'
        return checked(cast, ~is_null, f'Column "{name}" has a null. {advice}')
    return tf.where(is_null, tf.constant(np.nan, dtype) if fill is None else fill, cast)


class _Planner:
    """Makes a function for each selector. As Planner does, it checks what it can beforehand."""

    def __init__(self, fill_nulls: bool) -> None:
        self._fill_nulls = fill_nulls
        self.tables: dict[CategoryValues, tf.lookup.StaticHashTable] = {}

    def plan(self, selector: Any) -> _Step:
        if isinstance(selector, list):
            selector = by_key(selector)
        if isinstance(selector, Mapping):
            steps = {key: self.plan(own) for key, own in selector.items()}
            return lambda features: {key: step(features) for key, step in steps.items()}
        if isinstance(selector, tuple):
            parts, make = list(map(self.plan, selector)), getattr(selector, "_make", tuple)
            return lambda features: make([step(features) for step in parts])
        if isinstance(selector, Stack):
            parts = [self._plan_member(own, selector) for own in selector.names]
            return lambda features: tf.stack([step(features) for step in parts], axis=-1)
        if isinstance(selector, IsNull):
            return self._reading(selector.name, RawColumn.null_rows)
        if isinstance(selector, str | Column):
            column = Column(selector) if isinstance(selector, str) else selector
            return lambda features: self._expand(column, column.name, find(features, column.name))
        return self._reading(*self._plan_values(selector, None, None))

    def _reading(self, name: str, encode: Callable[[RawColumn], Any]) -> _Step:
        return lambda features: encode(RawColumn.of(name, find(features, name)))

    def _plan_member(self, member: Any, stack: Stack) -> _Step:
        name, encode = self._plan_values(member, stack.dtype, stack._fill_of(member))

        def encode_numbers(raw: RawColumn) -> tf.Tensor:
            if raw.is_ragged and not isinstance(member, IsNull):
                raise ValueError(f'Stack takes columns of single numbers, and "{name}" is ragged.')
            return encode(raw)

        return self._reading(name, encode_numbers)

    def _plan_values(
        self, selector: Any, dtype: Any, fill: Any
    ) -> tuple[str, Callable[[RawColumn], Any]]:
        """A column's name, and how to encode it. `dtype` and `fill` are those of its Stack."""
        if isinstance(selector, str | Column):
            name = selector if isinstance(selector, str) else selector.name
            return name, functools.partial(
                self._encode_column, Column(name, dtype=dtype, fill=fill)
            )
        if isinstance(selector, IsNull):
            return selector.name, lambda raw: tf.cast(
                raw.null_rows() if raw.is_ragged else raw.is_null, dtype
            )
        if isinstance(selector, Category):
            return selector.name, self._plan_category(selector, dtype or tf.int64)
        if isinstance(selector, Scale) and not selector.per_window:
            selector._known()
            fill = 0 if fill is None and self._fill_nulls else fill
            convert = functools.partial(_scaled, selector, fill, dtype or tf.float32)
            return selector.name, lambda raw: raw.converted(convert, takes_nulls=True)
        if selector is None:
            raise not_a_selector(selector)
        raise ValueError(
            f"An Encoder works row by row, and {selector!r:.200} needs a time series. Give it "
            "names, Column, Stack, IsNull, Category, and Scale without per_window."
        )

    def _plan_category(self, category: Category, dtype: tf.DType) -> Callable[[RawColumn], Any]:
        values = category._known()
        if len(values) and values not in self.tables:
            self.tables[values] = _table_of(values)
        look_up = functools.partial(_ids, category, self.tables.get(values))

        def encode(raw: RawColumn) -> Any:
            if category.length is None:
                return tf.cast(raw.converted(look_up, category.unknown > 0), dtype)
            shaping = Shaping(Column(raw.name, shape=[category.length], truncate=True), raw)
            raw = shaping.truncated(raw)
            ids = raw.converted(look_up, category.unknown > 0)
            return shaping.shaped(raw, ids, tf.constant(category._pad_id, tf.int64), None)

        return encode

    def _expand(self, column: Column, name: str, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {key: self._expand(column, f"{name}.{key}", own) for key, own in given.items()}
        return self._encode_column(column, RawColumn.of(name, given))

    def _encode_column(self, column: Column, raw: RawColumn) -> Any:
        dtype = column.dtype or raw.values.dtype
        fill = _constant(f'The fill of "{raw.name}"', column.fill, dtype)
        if fill is None and self._fill_nulls:
            fill = tf.zeros([], dtype)
        convert = functools.partial(_filled, raw.name, dtype, fill)
        if not column.shape and column.pad is None:
            return raw.converted(convert, fill is not None)
        shaping = Shaping(column, raw)
        raw = shaping.truncated(raw)
        pad = _constant(f'The pad of "{raw.name}"', column.pad, dtype)
        return shaping.shaped(raw, raw.converted(convert, fill is not None), pad, fill)


class Encoder(tf.Module):
    """Turns raw columns into the tensors that a dataset gives for `columns`.

    It uses stock TensorFlow ops only, so a SavedModel that holds it loads without this package.

    Args:
        columns: Names, `Column`, `Stack`, `IsNull`, `Category` and `Scale`, structured as for
            `ArrowDataset`, and adapted.
        fill_nulls: As the dataset had it.
        name: The module's name.

    Example:
        >>> encode = tfe.Encoder([tfe.Category("city", ["Lima", "Oslo"]), tfe.Scale("age", 40, 10)])
        >>> inputs = encode({"city": ["Oslo", "Pune"], "age": [50, float("nan")]})
        >>> inputs["city"].numpy().tolist(), inputs["age"].numpy().tolist()
        ([3, 1], [1.0, 0.0])
    """

    def __init__(self, columns: Any, *, fill_nulls: bool = False, name: str | None = None) -> None:
        super().__init__(name)
        planner = _Planner(checks.flag("fill_nulls", fill_nulls))
        # As a function, since a Module would wrap the user's dicts and tuples to track them.
        self._encode = planner.plan(map_selectors(copy.copy, columns))
        self._tables = list(planner.tables.values())

    @tf.autograph.experimental.do_not_convert
    def __call__(self, features: Mapping[str, Any]) -> Any:
        """Encodes a batch.

        Args:
            features: A tensor `[batch, ...]` for each column's name, ragged for lists. NaN is null,
                and so is what is flagged in a pair `(values, is_null)`.
        """
        if not isinstance(features, Mapping):
            raise TypeError(f"An Encoder takes a dict of tensors by column, got {features!r:.200}.")
        return self._encode(features)
