"""How `mix` makes a batch of one tensor."""

import dataclasses
from typing import Any, NamedTuple

import tensorflow as tf


class Padding(NamedTuple):
    """Each free dimension of a batch is filled to the longest, rounded up to `multiple`."""

    value: bytes  # As it lies in a tensor.
    multiple: int


def is_padded(batch: tf.TypeSpec) -> bool:
    return isinstance(batch, tf.TensorSpec) and not batch.shape[1:].is_fully_defined()


@dataclasses.dataclass(frozen=True)
class RowForm:
    """As RowForm in the kernels."""

    dtype: tf.DType
    shape: list[int | None]
    ragged_rank: int
    padding: Padding | None

    @classmethod
    def of(cls, row: tf.TypeSpec, padding: Padding | None) -> "RowForm":
        if not can_batch(row):
            raise ValueError(
                f"mix can batch dense and ragged tensors of known rank, but the inputs have {row}. "
                "Set the shape in a map, or leave batch_size out."
            )
        shape = row.shape.as_list()
        ragged_rank = max((axis + 1 for axis, size in enumerate(shape) if size is None), default=0)
        if isinstance(row, tf.RaggedTensorSpec):
            return cls(row.dtype, shape, max(ragged_rank, row.ragged_rank + 1), None)
        return cls(row.dtype, shape, ragged_rank, padding if ragged_rank else None)

    def batch_spec(self, size: int | None) -> tf.TypeSpec:
        if self.ragged_rank and not self.padding:
            return tf.RaggedTensorSpec([size, *self.shape], self.dtype, self.ragged_rank)
        return tf.TensorSpec([size, *self.shape], self.dtype)


def can_batch(row: tf.TypeSpec) -> bool:
    return (
        isinstance(row, tf.TensorSpec | tf.RaggedTensorSpec)
        and row.shape.rank is not None
        and row.dtype not in (tf.variant, tf.resource)
    )


def form_attrs(forms: list[RowForm]) -> dict[str, Any]:
    return {
        "row_types": [form.dtype for form in forms],
        "row_shapes": [form.shape for form in forms],
        "ragged_ranks": [form.ragged_rank for form in forms],
        "pad_multiples": [form.padding.multiple if form.padding else 0 for form in forms],
        "pads": [form.padding.value if form.padding else b"" for form in forms],
    }
