"""Ranks the tokens of a dataset by frequency, inside a kernel."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext import _tf
from tfdata_ext._arguments import INT64_MAX
from tfdata_ext._native import ops
from tfdata_ext._text_kernel import Batching, TextKernelDataset

_LINES_PER_BATCH = 1024


class _RankTokensDataset(_tf.UnaryDataset):
    element_spec = tf.TensorSpec([None], tf.string)

    def __init__(self, dataset: tf.data.Dataset, min_count: int, max_size: int) -> None:
        self._input_dataset = dataset
        variant = ops.ext_rank_tokens_dataset(
            dataset._variant_tensor, min_count, max_size, **self._flat_structure
        )
        super().__init__(dataset, variant)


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

    # A TokenizedTextDataset is read again in blocks, which also leaves its epoch alone.
    if (plan := getattr(dataset, "_text_plan", None)) is not None:
        in_order = dataclasses.replace(plan, shuffle_buffer_size=0)
        dataset = TextKernelDataset(in_order, Batching(sizes=(_LINES_PER_BATCH,)))
    if not all(isinstance(spec, tf.TensorSpec) for spec in tf.nest.flatten(dataset.element_spec)):
        dataset = dataset.map(_values)
    ranked = _RankTokensDataset(dataset, min_count, min(max_size, INT64_MAX))
    return next(iter(ranked)).numpy().tolist()
