"""Checks how text is to be batched, and buckets it by a function of the user's."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.reading import Reading
from tfdata_ext._text.kernel import Batching


def _integers(name: str, values: Any, minimum: int) -> tuple[int, ...]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of integers, got {values!r}.")
    return tuple(checks.integer(f"Each of {name}", value, minimum) for value in values)


def checked_batching(
    reading: Reading, pad: Any, pad_to_multiple: Any, bucket_boundaries: Any, batch_sizes: Any
) -> Batching:
    pad = checks.flag("pad", pad)
    multiple = checks.optional_integer("pad_to_multiple", pad_to_multiple)
    if multiple and not pad:
        raise ValueError(f"pad_to_multiple={multiple} needs pad=True.")

    given = () if bucket_boundaries is None else bucket_boundaries
    boundaries = _integers("bucket_boundaries", given, minimum=0)
    if any(low >= high for low, high in itertools.pairwise(boundaries)):
        raise ValueError(f"bucket_boundaries must increase, got {list(boundaries)}.")
    buckets = len(boundaries) + 1
    if batch_sizes is not None:
        sizes = _integers("bucket_batch_sizes", batch_sizes, minimum=1)
        if len(sizes) != buckets:
            raise ValueError(
                f"bucket_batch_sizes needs {buckets} entries, one more than "
                f"bucket_boundaries={list(boundaries)}, got {list(sizes)}."
            )
    elif reading.batch_size is not None:
        sizes = (reading.batch_size,) * buckets
    elif boundaries:
        raise ValueError(
            f"bucket_boundaries={list(boundaries)} needs batch_size or bucket_batch_sizes."
        )
    else:
        sizes = ()
    return Batching(sizes, boundaries, reading.drop_remainder, (multiple or 1) if pad else 0)


def bucket_by(
    lines: tf.data.Dataset, length_fn: Callable[[Any], Any], batching: Batching
) -> tf.data.Dataset:
    """The kernel's buckets, made of tf.data's own ops, which can run `length_fn`."""

    # Through tf.function, so that AutoGraph converts `len` and `if`.
    traced_length = tf.function(lambda element: length_fn(element))

    def bucket_of(element: Any) -> tf.Tensor:
        length = tf.convert_to_tensor(traced_length(element))
        if length.shape.rank not in (0, None) or not length.dtype.is_integer:
            raise ValueError(
                "bucket_length_fn must return one integer, such as tf.size(tokens), got "
                f"{length.dtype.name} of shape {length.shape}."
            )
        passed = tf.constant(batching.boundaries, tf.int64) <= tf.cast(length, tf.int64)
        return tf.math.count_nonzero(passed)

    def size_of(bucket: tf.Tensor) -> tf.Tensor:
        return tf.constant(batching.sizes, tf.int64)[bucket]

    def batch(bucket: tf.Tensor, group: tf.data.Dataset) -> tf.data.Dataset:
        method = group.padded_batch if batching.pad_to_multiple else group.ragged_batch
        size = batching.static_size or size_of(bucket)
        return method(size, drop_remainder=batching.drop_remainder)

    def widen(tokens: tf.Tensor) -> tf.Tensor:
        missing = -tf.shape(tokens, tf.int64)[1] % batching.pad_to_multiple
        filler = tf.zeros([], tokens.dtype)
        return tf.pad(tokens, [[0, 0], [0, missing]], constant_values=filler)

    batches = lines.group_by_window(bucket_of, batch, window_size_func=size_of)
    if batching.pad_to_multiple > 1:
        return batches.map(lambda element: tf.nest.map_structure(widen, element))
    return batches
