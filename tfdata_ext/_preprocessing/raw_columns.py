"""A batch of one column as the Encoder gets it, and the kernels' rules in stock ops."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.selectors import Column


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
        raise TypeError(
            f'Column "{name}" is no tensor: {error!s:.200} Pass lists as a tf.RaggedTensor, and '
            "nulls as a pair (values, is_null)."
        ) from None


def _is_pair(given: Any) -> bool:
    """A signature or a nest may have made a list of the tuple."""
    if isinstance(given, list) and len(given) == 2 and hasattr(given[1], "dtype"):
        return given[1].dtype in (tf.bool, bool) and len(given[1].shape) > 0
    return isinstance(given, tuple) and len(given) == 2


def find(features: Mapping[str, Any], name: str) -> Any:
    """What was given for a column. "a.b" may also be `features["a"]["b"]`."""
    if name in features:
        return features[name]
    for key, members in features.items():
        if isinstance(members, Mapping) and name.startswith(f"{key}."):
            return find(members, name.removeprefix(f"{key}."))
    raise ValueError(f'The Encoder needs the column "{name}", and got {list(features)!s:.500}.')


@dataclasses.dataclass(frozen=True)
class RawColumn:
    """Values `[batch, ...]`, dense or ragged.

    Attributes:
        is_null: For each value. It has the shape of `values`.
        is_null_row: For each row, if a column of lists came with such flags.
    """

    name: str
    values: Any
    is_null: Any
    is_null_row: tf.Tensor | None = None

    @classmethod
    def of(cls, name: str, given: Any) -> "RawColumn":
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
            return RawColumn(name, values, self.is_null | spread, flags)
        # A null list has no items, whatever stands in its place.
        is_kept = values.with_values(~tf.gather(flags, values.value_rowids()))
        values, is_null = (tf.ragged.boolean_mask(own, is_kept) for own in (values, self.is_null))
        return RawColumn(name, values, is_null, flags)

    @property
    def is_ragged(self) -> bool:
        return isinstance(self.values, tf.RaggedTensor)

    def null_rows(self) -> tf.Tensor:
        if self.is_null_row is not None:
            return self.is_null_row
        if (self.values.shape.rank or 1) == 1:
            return self.is_null
        return tf.zeros([self.values.nrows() if self.is_ragged else tf.shape(self.values)[0]], bool)

    def converted(
        self, convert: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], takes_nulls: bool
    ) -> Any:
        """`convert` takes dense values, and whether each is null."""
        result = tf.ragged.map_flat_values(convert, self.values, self.is_null)
        if takes_nulls or self.is_null_row is None or not self.is_ragged:
            return result
        return checked(result, ~self.is_null_row, f'Column "{self.name}" has a null list.')


class Shaping:
    """What a Column's `shape`, `pad` and `truncate` do to one column of lists."""

    def __init__(self, column: Column, raw: RawColumn) -> None:
        levels = (raw.values.shape.rank or 1) - 1
        self._column = column
        shape = list(column.shape or [None] * levels)
        # More sizes than levels: the last list holds a flattened tensor.
        last: list[Any] = shape[levels - 1 :]
        if not 0 < levels <= len(shape) or (len(last) > 1 and None in last):
            raise ValueError(
                f'Column "{raw.name}" has rows of shape {raw.values.shape[1:]}, which its shape, '
                "pad or length does not fit. Pass a batch of lists."
            )
        sizes = [*shape[: levels - 1], last[0] if len(last) == 1 else math.prod(last)]
        pairs = zip(sizes, raw.values.shape[1:], strict=True)
        # For each level of lists, and None where it is free.
        self._sizes = [stored if size is None else size for size, stored in pairs]
        self._last_shape = last if len(last) > 1 else self._sizes[-1:]

    def truncated(self, raw: RawColumn) -> RawColumn:
        if not self._column.truncate:
            return raw
        index = (slice(None), *(slice(size) for size in self._sizes))
        return dataclasses.replace(raw, values=raw.values[index], is_null=raw.is_null[index])

    def shaped(self, raw: RawColumn, values: Any, pad: Any, fill: Any) -> Any:
        """`values` are those of `raw`, converted."""
        lists = self._checked_lists(raw, values, may_be_short=pad is not None)
        free = [depth for depth, size in enumerate(self._sizes) if size is None]
        if pad is None and free:
            splits, inner = lists.nested_row_splits[: free[-1] + 1], lists
            for _ in splits:
                inner = inner.values
            if isinstance(inner, tf.RaggedTensor):
                inner = self._dense(inner, self._sizes[len(splits) :], fill)
            return tf.RaggedTensor.from_nested_row_splits(inner, splits, validate=False)
        return self._dense(lists, self._sizes, fill if pad is None else pad)

    def _checked_lists(self, raw: RawColumn, values: Any, may_be_short: bool) -> tf.RaggedTensor:
        levels = len(self._sizes)
        if not isinstance(values, tf.RaggedTensor):
            values = tf.RaggedTensor.from_tensor(values, ragged_rank=levels)
        elif (missing := levels - values.ragged_rank) > 0:
            inner = tf.RaggedTensor.from_tensor(values.flat_values, ragged_rank=missing)
            values = values.with_flat_values(inner)
        for depth, (size, lengths) in enumerate(
            zip(self._sizes, values.nested_row_lengths(), strict=True)
        ):
            if size is None:
                continue
            fits = lengths <= size if may_be_short else lengths == size
            if depth == 0 and raw.is_null_row is not None:
                fits |= raw.is_null_row
            message = f'Column "{raw.name}" has a list that does not fit its size of {size}:'
            values = checked(values, fits, message, lengths)
        return values

    def _dense(self, lists: tf.RaggedTensor, sizes: list[int | None], pad: Any) -> tf.Tensor:
        multiple = self._column.pad_to_multiple or 1
        pad = tf.zeros([], lists.dtype) if pad is None else pad
        # Cut, so that a list that is too long meets its own check and no error of shapes.
        dense = lists.to_tensor(pad)[(slice(None), *map(slice, sizes))]
        lengths = tf.shape(dense)
        extra = [
            [0, -lengths[axis] % multiple if size is None else size - lengths[axis]]
            for axis, size in enumerate(sizes, start=1)
        ]
        dense = tf.pad(dense, [[0, 0], *extra], constant_values=pad)
        if len(self._last_shape) > 1:
            dense = tf.reshape(dense, tf.concat([tf.shape(dense)[:-1], self._last_shape], 0))
        return tf.ensure_shape(dense, [None, *sizes[:-1], *self._last_shape])
