"""The plan of a conversion: a leaf for each path to values, and an output for each tensor."""

import dataclasses
import struct
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base.signature import signed_attrs
from tfdata_ext._columns.arrow_types import Level
from tfdata_ext._columns.category_values import CategoryValues
from tfdata_ext._columns.schema import ColumnPath

# As ConversionPlan::Flags in the kernels.
_MARKS_NULLS, _DENSE, _TRUNCATES, _HAS_FILL, _HAS_PAD, _STACKED = 1, 2, 4, 8, 16, 32
_SCALED, _TAKES_LOG, _TALLIES = 64, 128, 256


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
class Coding:
    """How a Category's values become ids."""

    values: CategoryValues
    unknown: int


@dataclasses.dataclass(frozen=True)
class Scaling:
    center: float
    scale: float
    log: bool

    def apply(self, values: Any) -> np.ndarray:
        raw = np.asarray(values, np.float64)
        return (
            (np.sign(raw) * np.log1p(np.abs(raw)) if self.log else raw) - self.center
        ) / self.scale


@dataclasses.dataclass(frozen=True)
class Leaf:
    """As Leaf in the kernels.

    `fill` and `pad` are the bytes of one value of the result, so after any coding or scaling.
    """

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
    coding: Coding | None = None
    scaling: Scaling | None = None
    tallies: bool = False
    # Whether the selector gave `fill`, and not `fill_nulls`. The kernel makes no difference.
    has_own_fill: bool = dataclasses.field(default=False, compare=False)

    def is_dense(self, is_batched: bool) -> bool:
        return self.pad is not None or (self.has_declared_shape and not is_batched)

    def null_marks(self) -> "Leaf":
        """A leaf of the same shape, true at each value that is null."""
        pad = None if self.pad is None else zero_of(tf.bool)
        return dataclasses.replace(
            self, dtype=tf.bool, fill=None, pad=pad, marks_nulls=True, coding=None, scaling=None
        )


@dataclasses.dataclass(frozen=True)
class Output:
    leaves: tuple[Leaf, ...]
    is_stack: bool = False

    def spec(self, batch_shape: list[int | None]) -> tf.TensorSpec | tf.RaggedTensorSpec:
        leaf = self.leaves[0]
        if leaf.tallies:
            return tf.TensorSpec([], tf.string)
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


def value_lists(outputs: list[Output]) -> list[CategoryValues]:
    """The values of the plan's Categories, which are an input of the op and no attr."""
    leaves = (leaf for output in outputs for leaf in output.leaves)
    return list(dict.fromkeys(leaf.coding.values for leaf in leaves if leaf.coding))


def _float_bits(value: float) -> int:
    return struct.unpack("q", struct.pack("d", value))[0]


def plan_attrs(outputs: list[Output], is_batched: bool) -> dict[str, list[Any]]:
    """The op's attrs that kernels/ops/table/conversion.h describes."""
    leaves = [leaf for output in outputs for leaf in output.leaves]
    last_levels = [leaf.levels[-1] if leaf.levels else Level() for leaf in leaves]
    list_numbers = {values: i for i, values in enumerate(value_lists(outputs), start=1)}
    codings, scalings = [leaf.coding for leaf in leaves], [leaf.scaling for leaf in leaves]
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
            + _SCALED * (leaf.scaling is not None)
            + _TAKES_LOG * (leaf.scaling is not None and leaf.scaling.log)
            + _TALLIES * leaf.tallies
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
        "leaf_value_lists": [list_numbers[own.values] if own else 0 for own in codings],
        "leaf_unknown_ids": [own.unknown if own else 0 for own in codings],
        "leaf_centers": [_float_bits(own.center) if own else 0 for own in scalings],
        "leaf_scales": [_float_bits(own.scale) if own else 0 for own in scalings],
    }


def plan_signature(outputs: list[Output], is_batched: bool) -> dict[str, Any]:
    digests = [values.digest for values in value_lists(outputs)]
    return signed_attrs({**plan_attrs(outputs, is_batched), "values": digests}, _FORMAT_1_ATTRS)
