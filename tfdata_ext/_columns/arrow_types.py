"""Arrow types without their encodings, and how the types of two files combine."""

import dataclasses
import json
import math

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.errors import parsing

MAX_NESTING = 32  # As kMaxNesting in the kernels.
# In a field's metadata: why the column that it stands for is missing.
UNREADABLE_KEY = b"tfdata_ext:unreadable"
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_ANY_DECIMAL = pa.decimal128(38)


@dataclasses.dataclass(frozen=True)
class Scalar:
    arrow: pa.DataType

    @property
    def dtype(self) -> tf.DType:
        if pa.types.is_null(self.arrow):
            return tf.float32
        if self.arrow == _ANY_DECIMAL:
            return tf.float64
        if self.arrow in (pa.string(), pa.binary()):
            return tf.string
        if pa.types.is_temporal(self.arrow):
            return tf.int32 if self.arrow.bit_width == 32 else tf.int64
        return tf.as_dtype(self.arrow.to_pandas_dtype())


@dataclasses.dataclass(frozen=True)
class Level:
    """One level of lists. It may hold a tensor, stored with `tensor_shape` and read by `axes`."""

    size: int | None = None
    is_fixed: bool = False
    tensor_shape: tuple[int, ...] = ()
    axes: tuple[int, ...] = ()

    @classmethod
    def of_tensor(cls, shape: list[int], axes: list[int] | None, is_fixed: bool) -> "Level":
        return cls(math.prod(shape), is_fixed, tuple(shape), tuple(axes or range(len(shape))))

    @property
    def shape(self) -> list[int | None]:
        return [self.tensor_shape[axis] for axis in self.axes] or [self.size]


@dataclasses.dataclass(frozen=True)
class ListOf:
    level: Level
    item: "Logical"


@dataclasses.dataclass(frozen=True)
class StructOf:
    members: dict[str, "Logical"]


@dataclasses.dataclass(frozen=True)
class Unreadable:
    """An error only when it is selected."""

    reason: str


Logical = Scalar | ListOf | StructOf | Unreadable
NULL = Scalar(pa.null())


def _huggingface_shape(field: pa.Field) -> list[int | None] | None:
    """The shape of an Array2D to Array5D, whether or not `datasets` has registered its types."""
    metadata = field.metadata or {}
    name = getattr(field.type, "extension_name", None)
    if not (name.encode() if name else metadata.get(b"ARROW:extension:name", b"")).startswith(
        b"datasets.features.features.Array"
    ):
        return None
    with parsing(f'the shape of "{field.name}"'):
        details = (
            field.type.__arrow_ext_serialize__() if name else metadata[b"ARROW:extension:metadata"]
        )
        return [None if size is None else int(size) for size in json.loads(details)[0]]


def _with_sizes(logical: Logical, sizes: list[int | None]) -> Logical:
    if not sizes or not isinstance(logical, ListOf):
        return logical
    return ListOf(Level(sizes[0], sizes[0] is not None), _with_sizes(logical.item, sizes[1:]))


def is_list(arrow: pa.DataType) -> bool:
    return hasattr(arrow, "value_field")


def is_string(arrow: pa.DataType) -> bool:
    return arrow in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(arrow: pa.DataType) -> bool:
    plain = (pa.binary(), pa.large_binary(), pa.binary_view())
    return arrow in plain or pa.types.is_fixed_size_binary(arrow)


def without_views(arrow: pa.DataType) -> pa.DataType:
    """The type to compute on: pyarrow has few functions for views."""
    if pa.types.is_dictionary(arrow):
        return pa.dictionary(arrow.index_type, without_views(arrow.value_type), arrow.ordered)
    if arrow == pa.string_view():
        return pa.large_string()
    return pa.large_binary() if arrow == pa.binary_view() else arrow


def _field_type(field: pa.Field, depth: int) -> Logical:
    if reason := (field.metadata or {}).get(UNREADABLE_KEY):
        return Unreadable(reason.decode())
    return _with_sizes(logical_type(field.type, depth), _huggingface_shape(field) or [])


def members_of(fields: list[pa.Field], depth: int = 0) -> dict[str, Logical]:
    members: dict[str, Logical] = {}
    for field in fields:
        is_repeated = field.name in members
        members[field.name] = (
            Unreadable(f'holds the name "{field.name}" twice')
            if is_repeated
            else _field_type(field, depth)
        )
    return members


def logical_type(arrow: pa.DataType, depth: int = 0) -> Logical:
    def inner(field: pa.Field) -> Logical:
        return _field_type(field, depth + 1)

    if depth > MAX_NESTING:
        return Unreadable(f"is nested more than {MAX_NESTING} levels deep")
    if isinstance(arrow, pa.FixedShapeTensorType):
        level = Level.of_tensor(arrow.shape, arrow.permutation, is_fixed=True)
        return ListOf(level, logical_type(arrow.value_type, depth + 1))
    if isinstance(arrow, pa.BaseExtensionType):
        return logical_type(arrow.storage_type, depth)
    if isinstance(arrow, pa.DictionaryType | pa.RunEndEncodedType):
        return logical_type(arrow.value_type, depth)
    if isinstance(arrow, pa.MapType):
        entry = StructOf({"key": inner(arrow.key_field), "value": inner(arrow.item_field)})
        return ListOf(Level(), entry)
    if isinstance(arrow, pa.FixedSizeListType):
        return ListOf(Level(arrow.list_size, is_fixed=True), inner(arrow.value_field))
    if is_list(arrow):
        return ListOf(Level(), inner(arrow.value_field))
    if isinstance(arrow, pa.StructType):
        return StructOf(members_of(list(arrow), depth + 1))
    if is_string(arrow):
        return Scalar(pa.string())
    if pa.types.is_decimal(arrow):
        return Scalar(_ANY_DECIMAL)
    if is_binary(arrow):
        return Scalar(pa.binary())
    if pa.types.is_union(arrow) or "interval" in str(arrow):
        return Unreadable(f"has the type {arrow}, which no tensor holds")
    return Scalar(arrow)


def innermost(logical: Logical) -> Logical:
    return innermost(logical.item) if isinstance(logical, ListOf) else logical


def member_type(logical: Logical, names: tuple[str, ...]) -> Logical | None:
    """The type that these struct members lead to, inside the lists on the way."""
    if not names or logical == NULL or isinstance(logical, Unreadable):
        return logical
    if isinstance(logical, ListOf):
        item = member_type(logical.item, names)
        return item and ListOf(logical.level, item)
    if isinstance(logical, StructOf) and names[0] in logical.members:
        return member_type(logical.members[names[0]], names[1:])
    return None


def tick_nanoseconds(arrow: pa.DataType) -> int:
    if pa.types.is_date(arrow):
        return 86_400 * 10**9 if arrow == pa.date32() else 10**6
    return _NANOSECONDS[arrow.unit]


def _time_kind(arrow: pa.DataType) -> object:
    if pa.types.is_timestamp(arrow):
        return "timestamp", "UTC" if arrow.tz in ("+00:00", "Etc/UTC") else arrow.tz
    return pa.types.is_date(arrow), pa.types.is_time(arrow)


def _is_number(arrow: pa.DataType) -> bool:
    return pa.types.is_integer(arrow) or pa.types.is_floating(arrow) or arrow == _ANY_DECIMAL


def _unify_scalars(first: Scalar, second: Scalar) -> Scalar | None:
    types = (first.arrow, second.arrow)
    if all(map(pa.types.is_integer, types)) and pa.uint64() in types:
        # NumPy would take float64, which rounds. Values past int64 are then reported.
        return Scalar(pa.int64() if any(map(pa.types.is_signed_integer, types)) else pa.uint64())
    if all(map(_is_number, types)):
        widest = np.promote_types(first.dtype.as_numpy_dtype, second.dtype.as_numpy_dtype)
        return Scalar(pa.from_numpy_dtype(widest))
    if all(map(pa.types.is_temporal, types)) and _time_kind(types[0]) == _time_kind(types[1]):
        return Scalar(min(types, key=tick_nanoseconds))
    return None


def unify(first: Logical, second: Logical, joins_members: bool = False) -> Logical | None:
    """The type that holds the values of both, if there is one."""
    if first == second or second == NULL or isinstance(first, Unreadable):
        return first
    if first == NULL or isinstance(second, Unreadable):
        return second
    if isinstance(first, Scalar) and isinstance(second, Scalar):
        return _unify_scalars(first, second)
    if isinstance(first, ListOf) and isinstance(second, ListOf) and first.level == second.level:
        item = unify(first.item, second.item)
        return item and ListOf(first.level, item)
    if isinstance(first, StructOf) and isinstance(second, StructOf):
        if first.members.keys() != second.members.keys() and not joins_members:
            return None
        members = {
            name: unify(
                first.members.get(name, NULL), second.members.get(name, NULL), joins_members
            )
            for name in first.members | second.members
        }
        unified = {name: member for name, member in members.items() if member}
        return StructOf(unified) if len(unified) == len(members) else None
    return None
