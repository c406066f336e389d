"""The plan of a conversion: a leaf for each path to values, and an output for each tensor."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.arrow_types import Level
from tfdata_ext._columns.category_values import CategoryValues
from tfdata_ext._columns.schema import ColumnPath

# What stands for a Category's values in a message.
ValuesAs = Callable[[CategoryValues], Any]


def zero_of(dtype: tf.DType) -> bytes:
    """0, False or the empty string, as a fill."""
    return b"" if dtype == tf.string else bytes(dtype.size)


@dataclasses.dataclass(frozen=True)
class Coding:
    """How a Category's values become ids."""

    values: CategoryValues
    unknown: int


@dataclasses.dataclass(frozen=True)
class KeyForm:
    """As KeyForm in the kernels."""

    tick_nanoseconds: int = 0
    uuids_as_bytes: bool = False
    uuids_as_text: bool = False

    def message(self) -> dict[str, Any]:
        # With no field at all, it would count as absent.
        return {"tick_nanoseconds": 0} | {name: own for name, own in vars(self).items() if own}


@dataclasses.dataclass(frozen=True)
class Scaling:
    """As Scaling in the kernels.

    Attributes:
        unit: A multiplier and a divisor, which bring a time to the unit of the statistics.
        positions: For each position of the last axis: its center, its scale, and what null gives.
    """

    center: float
    scale: float
    log: bool
    unit: tuple[int, int] = (1, 1)
    positions: tuple[tuple[float, float, float], ...] = ()

    def apply(self, values: Any) -> np.ndarray:
        """For values in the unit of the statistics."""
        raw = np.asarray(values, np.float64)
        return (
            (np.sign(raw) * np.log1p(np.abs(raw)) if self.log else raw) - self.center
        ) / self.scale

    def later_fields(self) -> dict[str, Any]:
        """Those in use, of the fields that release 0.1 lacks."""
        fields: dict[str, Any] = {}
        if self.unit != (1, 1):
            fields["multiplier"], fields["divisor"] = self.unit
        if self.positions:
            names = ("center", "scale", "null")
            fields["positions"] = [dict(zip(names, own, strict=True)) for own in self.positions]
        return fields

    def message(self) -> dict[str, Any]:
        fields = {"center": float(self.center), "scale": float(self.scale), "log": self.log}
        return fields | self.later_fields()


@dataclasses.dataclass(frozen=True)
class Derivation:
    """The fields of the Derivation that the kernels have registered as `kind`."""

    kind: ClassVar[str]

    def message(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}


@dataclasses.dataclass(frozen=True)
class Leaf:
    """As Leaf in the kernels.

    `fill` and `pad` are the bytes of one value of the result, so after any coding or scaling.
    With no `path` it reads no column.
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
    key_form: KeyForm | None = None
    derivation: Derivation | None = None
    operands: tuple["Leaf", ...] = ()
    null_is_zero: bool = False
    # Whether the fill is the user's own, and not that of `fill_nulls`.
    has_own_fill: bool = dataclasses.field(default=False, compare=False)

    @property
    def has_null_id(self) -> bool:
        return self.null_is_zero or (self.coding is not None and self.coding.unknown > 0)

    @property
    def outer_sizes(self) -> tuple[int | None, ...]:
        """Of the axes that a Lookup or a History puts before its own."""
        return ()

    @property
    def own_paths(self) -> list[ColumnPath]:
        """The columns that it takes from the table that is read."""
        return [self.path] if self.path else []

    def is_dense(self, is_batched: bool) -> bool:
        return self.pad is not None or (self.has_declared_shape and not is_batched)

    def null_marks(self) -> "Leaf":
        """A leaf of the same shape, true at each value that is null."""
        pad = None if self.pad is None else zero_of(tf.bool)
        return dataclasses.replace(
            self,
            dtype=tf.bool,
            fill=None,
            pad=pad,
            marks_nulls=True,
            coding=None,
            key_form=None,
            scaling=None,
            derivation=None,
            null_is_zero=False,
        )

    def message(self, is_batched: bool, values_as: ValuesAs) -> dict[str, Any]:
        """All but its operands, which go by their numbers in the plan."""
        last, coding = self.levels[-1] if self.levels else Level(), self.coding
        optional = {
            "levels": [{"size": level.size, "is_fixed": level.is_fixed} for level in self.levels],
            "tensor_shape": last.tensor_shape,
            "tensor_axes": last.axes,
            "is_dense": self.is_dense(is_batched),
            "pad_multiple": self.pad_multiple > 1 and self.pad_multiple,
            "truncates": self.truncates,
            "marks_nulls": self.marks_nulls,
            "coding": coding and {"values": values_as(coding.values), "unknown": coding.unknown},
            "scaling": self.scaling and self.scaling.message(),
            "tallies": self.tallies,
            "key_form": self.key_form and self.key_form.message(),
            "derivation": self.derivation and self.derivation.message(),
            "null_is_zero": self.null_is_zero,
        }
        return {
            "label": self.label,
            "path": self.path,
            "dtype": self.dtype.as_datatype_enum,
            "fill": self.fill,
            "pad": self.pad,
            **{name: value for name, value in optional.items() if value},
        }


@dataclasses.dataclass(frozen=True)
class Output:
    """One tensor.

    Attributes:
        operands: Leaves that are read for it, and are not its values.
        place: The selector, such as "Static", that took it off the feature's axis.
    """

    leaves: tuple[Leaf, ...]
    is_stack: bool = False
    operands: tuple[Leaf, ...] = ()
    place: str | None = None

    def spec(self, batch_shape: list[int | None]) -> tf.TensorSpec | tf.RaggedTensorSpec:
        leaf = self.leaves[0]
        if leaf.tallies:
            return tf.TensorSpec([], tf.string)
        outer = leaf.outer_sizes
        shape = [*batch_shape, *outer, *(size for level in leaf.levels for size in level.shape)]
        if self.is_stack:
            shape.append(len(self.leaves))
        inner = () if leaf.is_dense(bool(batch_shape)) else (level.size for level in leaf.levels)
        free = [depth for depth, size in enumerate([*outer, *inner]) if size is None]
        ragged_rank = free[-1] + len(batch_shape) if free else 0
        if ragged_rank == 0:
            return tf.TensorSpec(shape, leaf.dtype)
        return tf.RaggedTensorSpec(shape, leaf.dtype, ragged_rank)

    def map_leaves(self, function: Any) -> "Output":
        return dataclasses.replace(self, leaves=tuple(map(function, self.leaves)))

    def message(self) -> dict[str, Any]:
        return {"leaf_count": len(self.leaves), "is_stack": self.is_stack or None}


def all_leaves(outputs: list[Output]) -> list[Leaf]:
    """In the order of their numbers: the outputs' own, their operands, and the leaves' operands."""
    leaves = [leaf for output in outputs for leaf in output.leaves]
    leaves += [leaf for output in outputs for leaf in output.operands]
    return leaves + [operand for leaf in leaves for operand in leaf.operands]


def value_lists(outputs: list[Output]) -> list[CategoryValues]:
    """The values of the plan's Categories, each once."""
    return list(dict.fromkeys(leaf.coding.values for leaf in all_leaves(outputs) if leaf.coding))


def plan_message(outputs: list[Output], is_batched: bool, values_as: ValuesAs) -> dict[str, Any]:
    """The fields that ConversionPlan in the kernels reads."""
    numbers = itertools.count(sum(len(output.leaves) for output in outputs))

    def with_operands(message: dict[str, Any], own: Output | Leaf) -> dict[str, Any]:
        return {**message, "operands": [next(numbers) for _ in own.operands] or None}

    return {
        "outputs": [with_operands(output.message(), output) for output in outputs],
        "leaves": [
            with_operands(leaf.message(is_batched, values_as), leaf) for leaf in all_leaves(outputs)
        ],
    }
