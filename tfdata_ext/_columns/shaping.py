"""The dense shapes of lists, in stock ops."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.raw_columns import RawColumn, checked


class Shaping:
    """What a Column's `shape`, `pad` and `truncate` do to one column of lists."""

    def __init__(
        self,
        raw: RawColumn,
        shape: Sequence[int | None] | None,
        truncates: bool,
        pad_multiple: int = 1,
    ) -> None:
        levels = (raw.values.shape.rank or 1) - 1
        self._truncates, self._multiple = truncates, pad_multiple
        shape = list(shape or [None] * levels)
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
        if not self._truncates:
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
        pad = tf.zeros([], lists.dtype) if pad is None else pad
        # Cut, so that a list that is too long meets its own check and no error of shapes.
        dense = lists.to_tensor(pad)[(slice(None), *map(slice, sizes))]
        lengths = tf.shape(dense)
        extra = [
            [0, -lengths[axis] % self._multiple if size is None else size - lengths[axis]]
            for axis, size in enumerate(sizes, start=1)
        ]
        dense = tf.pad(dense, [[0, 0], *extra], constant_values=pad)
        if len(self._last_shape) > 1:
            dense = tf.reshape(dense, tf.concat([tf.shape(dense)[:-1], self._last_shape], 0))
        return tf.ensure_shape(dense, [None, *sizes[:-1], *self._last_shape])
