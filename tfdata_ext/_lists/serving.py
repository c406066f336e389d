"""One list in stock ops: an Encoder's rows, with the axes that ListDataset gives them."""

import functools
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.raw_columns import checked
from tfdata_ext._columns.selector import Selector
from tfdata_ext._columns.selectors import Static
from tfdata_ext._columns.structure import as_element
from tfdata_ext._related.served_history import padded, padding_of


class _Along:
    """Stands for a selector whose tensors lie along the list. It is no structure to `nest`."""

    def __init__(self, selector: Selector) -> None:
        self.padding = padding_of(selector)


def _row_count(tensor: Any) -> tf.Tensor:
    if isinstance(tensor, tf.RaggedTensor):
        return tensor.nrows(tf.int64)
    return tf.shape(tensor, tf.int64)[0]


def _map_along(function: Any, forms: Any, encoded: Any) -> Any:
    """Calls function(padding, tensors) for each selector that is not a Static."""
    if isinstance(forms, dict):
        return {key: _map_along(function, forms[key], own) for key, own in encoded.items()}
    if isinstance(forms, tuple):
        parts = map(functools.partial(_map_along, function), forms, encoded)
        return getattr(encoded, "_make", tuple)(parts)
    return encoded if forms is None else function(forms.padding, encoded)


def as_one_list(columns: Any, encoded: Any, size: int | None) -> Any:
    """A batch of one list. A tensor of one row stands for all rows."""
    forms = as_element(lambda own: None if isinstance(own, Static) else _Along(own), columns)
    counts: list[tf.Tensor] = []
    _map_along(lambda _, own: counts.extend(map(_row_count, tf.nest.flatten(own))), forms, encoded)
    if not counts:
        return encoded
    all_counts = tf.stack(counts)
    count = tf.reduce_max(all_counts) * tf.sign(tf.reduce_min(all_counts))
    is_even = (all_counts == count) | (all_counts == 1)
    count = checked(count, is_even, "The columns of a list differ in their rows:", all_counts)
    if size is not None:
        count = checked(count, count <= size, f"size={size} is too small for the rows:", count)
    steps = tf.range(count if size is None else size, dtype=tf.int64)[None]

    def along(padding: Any, tensors: Any) -> Any:
        rows = _row_count(tf.nest.flatten(tensors)[0])
        return padded(tf.where(steps < count, tf.minimum(steps, rows - 1), rows), padding, tensors)

    return _map_along(along, forms, encoded)
