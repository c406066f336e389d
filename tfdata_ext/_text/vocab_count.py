"""Ranks the tokens of a dataset by frequency, inside a kernel."""

import functools
from typing import Any

import tensorflow as tf

from tfdata_ext._base import interruptible, tf_private
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.native import ops
from tfdata_ext._text.kernel import PlannedText

_LINES_PER_BATCH = 1024


def _values(*element: Any) -> tuple[tf.Tensor, ...]:
    """The dense tensors inside ragged and sparse ones."""
    return tuple(tf.nest.flatten(element, expand_composites=True))


def rank_tokens(dataset: Any, min_count: int, max_size: int) -> list[bytes]:
    """The most frequent strings in `dataset`, by falling count and then by bytes."""
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(
            f"dataset must be a tf.data.Dataset of tokens, got {dataset!r:.200}. For files, pass "
            "TokenizedTextDataset(paths)."
        )
    specs = tf.nest.flatten(dataset.element_spec)
    if not any(getattr(spec, "dtype", None) == tf.string for spec in specs):
        raise ValueError(
            f"dataset has no strings to count: its elements are {dataset.element_spec}. "
            "Make it without vocab=."
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("dataset never ends. Count it before repeat(), or take() a part of it.")

    if isinstance(dataset, PlannedText):
        dataset = dataset._in_blocks(_LINES_PER_BATCH)
    if not all(isinstance(spec, tf.TensorSpec) for spec in tf.nest.flatten(dataset.element_spec)):
        dataset = dataset.map(_values)
    op = functools.partial(
        ops.ext_rank_tokens_dataset, min_count=min_count, max_size=min(max_size, INT64_MAX)
    )
    ranked = tf_private.Transformation(dataset, op, tf.TensorSpec([None], tf.string), name=None)
    return next(interruptible.elements(ranked)).numpy().tolist()
