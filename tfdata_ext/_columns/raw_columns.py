"""A batch of one column as the Encoder gets it, and the kernels' rules in stock ops."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.time_type import TimeType


def checked(tensor: Any, is_good: tf.Tensor, message: str, shown: tf.Tensor | None = None) -> Any:
    """`tensor`, or an InvalidArgumentError with the first of `shown` that is not good."""
    is_bad = tf.reshape(~is_good, [-1])
    details = [] if shown is None else [tf.boolean_mask(tf.reshape(shown, [-1]), is_bad)[:1]]
    with tf.control_dependencies(
        [tf.debugging.Assert(~tf.reduce_any(is_bad), [message, *details])]
    ):
        return tf.nest.map_structure(tf.identity, tensor, expand_composites=True)


def exact_cast(name: str, values: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """To a float it rounds, and to anything else it must be exact."""
    if (values.dtype == tf.string) != (dtype == tf.string):
        raise TypeError(
            f'Column "{name}" is {values.dtype.name}, which is not cast to {dtype.name}.'
        )
    if values.dtype == dtype:
        return values
    cast = tf.cast(values, dtype)
    if dtype.is_floating:
        return cast
    is_same = tf.cast(cast, tf.float64) == tf.cast(values, tf.float64)
    return checked(cast, is_same, f'Column "{name}" has a value that is no {dtype.name}:', values)


def filled(name: str, dtype: tf.DType, fill: Any, values: tf.Tensor, is_null: tf.Tensor) -> Any:
    cast = exact_cast(name, tf.where(is_null, tf.zeros_like(values), values), dtype)
    if fill is None and not dtype.is_floating:
        advice = f'Pass Column("{name}", fill=...) or fill_nulls=True.'
        return checked(cast, ~is_null, f'Column "{name}" has a null. {advice}')
    return tf.where(is_null, tf.constant(np.nan, dtype) if fill is None else fill, cast)


class NoTensorError(TypeError):
    """The kernels may still be able to convert it."""


def _as_tensor(name: str, values: Any) -> tf.Tensor | tf.RaggedTensor:
    if isinstance(values, tf.RaggedTensor):
        return values.with_row_splits_dtype(tf.int64)
    try:
        if not tf.is_tensor(values):
            # By way of NumPy, Python's numbers keep 64 bits. Its strings lose trailing zero bytes.
            array = np.asarray(values)
            values = np.asarray(values, object) if array.dtype.kind in "SUT" else array
        return tf.convert_to_tensor(values)
    except (ValueError, TypeError) as error:
        raise NoTensorError(
            f'Column "{name}" is no tensor: {error!s:.200} Pass lists as a tf.RaggedTensor, and '
            "nulls as a pair (values, is_null)."
        ) from None


def _is_pair(given: Any) -> bool:
    """A signature or a nest may have made a list of the tuple."""
    if isinstance(given, list) and len(given) == 2 and hasattr(given[1], "dtype"):
        return given[1].dtype in (tf.bool, bool) and len(given[1].shape) > 0
    return isinstance(given, tuple) and len(given) == 2


@dataclasses.dataclass(frozen=True)
class RawColumn:
    """Values `[batch, ...]`, dense or ragged.

    Attributes:
        is_null: For each value. It has the shape of `values`.
        is_null_row: For each row, if a column of lists came with such flags.
        time: What its integers count, if it came as times.
        is_all_null: Whether it is known to have no value, so that its dtype says nothing.
        is_null_member: For each struct, if it came as a member of a list of structs.
    """

    name: str
    values: Any
    is_null: Any
    is_null_row: tf.Tensor | None = None
    time: TimeType | None = None
    is_all_null: bool = False
    is_null_member: Any = None

    @classmethod
    def of(cls, name: str, given: Any) -> "RawColumn":
        if isinstance(given, RawColumn):
            return given
        if isinstance(given, np.ma.MaskedArray):
            given = given.filled(), np.ma.getmaskarray(given)
        given, flags = given if _is_pair(given) else (given, None)
        values = _as_tensor(name, given)
        mark = tf.math.is_nan if values.dtype.is_floating else lambda own: tf.zeros_like(own, bool)
        column = cls(name, values, tf.ragged.map_flat_values(mark, values))
        return column if flags is None else column._with_flags(_as_tensor(name, flags))

    def _with_flags(self, flags: Any) -> "RawColumn":
        values, name = self.values, self.name
        if flags.dtype != tf.bool:
            raise TypeError(f'is_null of column "{name}" must be bool, got {flags.dtype.name}.')
        is_by_row = flags.shape.rank == 1 and (values.shape.rank or 1) > 1
        if not flags.shape.is_compatible_with(values.shape[:1] if is_by_row else values.shape):
            raise ValueError(
                f'is_null of column "{name}" must have a flag for each row or each value of '
                f"{values.shape}, got {flags.shape}."
            )
        if not is_by_row:
            return dataclasses.replace(self, is_null=self.is_null | flags)
        spread = tf.reshape(flags, [-1] + [1] * (values.shape.rank - 1))
        if not isinstance(values, tf.RaggedTensor):
            return dataclasses.replace(self, is_null=self.is_null | spread, is_null_row=flags)
        # A null list has no items, whatever stands in its place.
        is_kept = values.with_values(~tf.gather(flags, values.value_rowids()))
        values, is_null = (tf.ragged.boolean_mask(own, is_kept) for own in (values, self.is_null))
        return dataclasses.replace(self, values=values, is_null=is_null, is_null_row=flags)

    def taken(self, rows: tf.Tensor, is_missing: tf.Tensor | None = None) -> "RawColumn":
        """These rows, with nulls for those that are flagged."""
        values, is_null = tf.gather(self.values, rows), tf.gather(self.is_null, rows)
        flags = None if self.is_null_row is None else tf.gather(self.is_null_row, rows)
        column = dataclasses.replace(self, values=values, is_null=is_null, is_null_row=flags)
        if self.is_null_member is not None:
            members = tf.gather(self.is_null_member, rows)
            if is_missing is not None and isinstance(members, tf.RaggedTensor):
                is_kept = members.with_values(~tf.gather(is_missing, members.value_rowids()))
                members = tf.ragged.boolean_mask(members, is_kept)
            elif is_missing is not None:
                members |= tf.reshape(is_missing, [-1] + [1] * (members.shape.rank - 1))
            column = dataclasses.replace(column, is_null_member=members)
        if is_missing is None:
            return column
        return column._with_flags(is_missing if flags is None else is_missing | flags)

    @property
    def is_ragged(self) -> bool:
        return isinstance(self.values, tf.RaggedTensor)

    def typed(self, dtype: tf.DType, is_list: bool = False) -> "RawColumn":
        """Gives a column of nothing but nulls the type that is expected of it."""
        if not self.is_all_null:
            return self
        column = self
        if is_list and self.values.shape.rank == 1:
            lengths = tf.zeros([self.row_count()], tf.int64)
            no_items = tf.RaggedTensor.from_row_lengths(self.is_null[:0], lengths)
            column = dataclasses.replace(self, is_null=no_items, is_null_row=self.is_null)
        values = tf.ragged.map_flat_values(
            lambda own: tf.zeros(tf.shape(own), dtype), column.is_null
        )
        return dataclasses.replace(column, values=values)

    def null_rows(self) -> tf.Tensor:
        if self.is_null_row is not None:
            return self.is_null_row
        if (self.values.shape.rank or 1) == 1:
            return self.is_null
        return tf.zeros([self.row_count()], bool)

    def row_count(self) -> tf.Tensor:
        return self.values.nrows() if self.is_ragged else tf.shape(self.values, tf.int64)[0]

    def converted(
        self, convert: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], takes_nulls: bool
    ) -> Any:
        """`convert` takes dense values, and whether each is null."""
        result = tf.ragged.map_flat_values(convert, self.values, self.is_null)
        if takes_nulls or self.is_null_row is None or not self.is_ragged:
            return result
        return checked(result, ~self.is_null_row, f'Column "{self.name}" has a null list.')
