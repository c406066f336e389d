"""The plan of a conversion: a leaf for each path to values, and an output for each tensor."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base.signature import signed_attrs
from tfdata_ext._columns.arrow_types import Level
from tfdata_ext._columns.schema import ColumnPath

# As ConversionPlan::Flags in the kernels.
_MARKS_NULLS, _DENSE, _TRUNCATES, _HAS_FILL, _HAS_PAD, _STACKED = 1, 2, 4, 8, 16, 32


_FORMAT_1_ATTRS = frozenset(
    f"leaf_{name}"
    for name in (
        "outputs",
        "labels",
        "path_lengths",
        "path_names",
        "dtypes",
        "flags",
        "sizes",
        "fixed_levels",
        "fills",
        "pads",
        "pad_multiples",
        "tensor_shapes",
        "tensor_axes",
    )
)


def zero_of(dtype: tf.DType) -> bytes:
    """0, False or the empty string, as a fill."""
    return b"" if dtype == tf.string else bytes(dtype.size)


@dataclasses.dataclass(frozen=True)
class Leaf:
    """As Leaf in the kernels. `fill` and `pad` are the bytes of one value."""

    label: str
    path: ColumnPath
    dtype: tf.DType
    levels: tuple[Level, ...] = ()
    fill: bytes | None = None
    pad: bytes | None = None
    pad_multiple: int = 1
    truncates: bool = False
    has_declared_shape: bool = False
    marks_nulls: bool = False
    # A folder's name is read as `dtype`, which is settled before the kernel sees it.
    parses_partition: bool = False

    def is_dense(self, is_batched: bool) -> bool:
        return self.pad is not None or (self.has_declared_shape and not is_batched)

    def null_marks(self) -> "Leaf":
        """A leaf of the same shape, true at each value that is null."""
        pad = None if self.pad is None else zero_of(tf.bool)
        return dataclasses.replace(self, dtype=tf.bool, fill=None, pad=pad, marks_nulls=True)


@dataclasses.dataclass(frozen=True)
class Output:
    leaves: tuple[Leaf, ...]
    is_stack: bool = False

    def spec(self, batch_shape: list[int | None]) -> tf.TensorSpec | tf.RaggedTensorSpec:
        leaf = self.leaves[0]
        shape = [*batch_shape, *(size for level in leaf.levels for size in level.shape)]
        if self.is_stack:
            shape.append(len(self.leaves))
        free = [depth for depth, level in enumerate(leaf.levels) if level.size is None]
        ragged_rank = free[-1] + len(batch_shape) if free else 0
        if ragged_rank == 0 or leaf.is_dense(bool(batch_shape)):
            return tf.TensorSpec(shape, leaf.dtype)
        return tf.RaggedTensorSpec(shape, leaf.dtype, ragged_rank)

    def map_leaves(self, function: Any) -> "Output":
        return Output(tuple(map(function, self.leaves)), self.is_stack)


def plan_attrs(outputs: list[Output], is_batched: bool) -> dict[str, list[Any]]:
    """The op's attrs that kernels/ops/table/conversion.h describes."""
    leaves = [leaf for output in outputs for leaf in output.leaves]
    last_levels = [leaf.levels[-1] if leaf.levels else Level() for leaf in leaves]
    return {
        "leaf_outputs": [i for i, output in enumerate(outputs) for _ in output.leaves],
        "leaf_labels": [leaf.label for leaf in leaves],
        "leaf_path_lengths": [len(leaf.path) for leaf in leaves],
        "leaf_path_names": [name for leaf in leaves for name in leaf.path],
        "leaf_dtypes": [leaf.dtype.as_datatype_enum for leaf in leaves],
        "leaf_flags": [
            _MARKS_NULLS * leaf.marks_nulls
            + _DENSE * leaf.is_dense(is_batched)
            + _TRUNCATES * leaf.truncates
            + _HAS_FILL * (leaf.fill is not None)
            + _HAS_PAD * (leaf.pad is not None)
            + _STACKED * output.is_stack
            for output in outputs
            for leaf in output.leaves
        ],
        "leaf_sizes": [[level.size for level in leaf.levels] for leaf in leaves],
        "leaf_fixed_levels": [
            sum(level.is_fixed << depth for depth, level in enumerate(leaf.levels))
            for leaf in leaves
        ],
        "leaf_fills": [leaf.fill or b"" for leaf in leaves],
        "leaf_pads": [leaf.pad or b"" for leaf in leaves],
        "leaf_pad_multiples": [leaf.pad_multiple for leaf in leaves],
        "leaf_tensor_shapes": [list(level.tensor_shape) for level in last_levels],
        "leaf_tensor_axes": [list(level.axes) for level in last_levels],
    }


def plan_signature(outputs: list[Output], is_batched: bool) -> dict[str, Any]:
    return signed_attrs(plan_attrs(outputs, is_batched), _FORMAT_1_ATTRS)
