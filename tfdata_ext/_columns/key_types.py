"""What a Category's column holds, and how a key is matched when it comes in another type."""

import dataclasses
import re
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._columns.arrays import as_column
from tfdata_ext._columns.schema import ColumnPath, Schema
from tfdata_ext._columns.time_type import TimeType

UUID_BYTES = 16
UUID_TEXT = "-".join(f"[0-9a-f]{{{letters}}}" for letters in (8, 4, 4, 4, 12))
# Saved columns hold these kinds. Those of one family are matched with each other.
_FAMILIES = {
    **dict.fromkeys(["string", "bytes", "uuid", "uuid text"], "text"),
    **dict.fromkeys(["integer", "boolean", "float"], "number"),
    **dict.fromkeys(["date", "timestamp"], "timestamp"),
    "time": "time",
    "duration": "duration",
}
_DAY_NANOSECONDS = 86_400 * 10**9


def family_of(kind: str) -> str:
    return _FAMILIES[kind]


@dataclasses.dataclass(frozen=True)
class KeyType:
    """`kind` is None for a column of nothing but nulls."""

    kind: str | None = None
    time: TimeType | None = None

    @classmethod
    def of(cls, schema: Schema, path: ColumnPath, arrow: pa.DataType) -> "KeyType":
        if time := TimeType.of(arrow):
            return cls(time.kind, time)
        if arrow == pa.binary() and _is_sixteen_bytes(schema, path):
            return cls("uuid")
        plain = {pa.null(): None, pa.string(): "string", pa.binary(): "bytes"}
        number = "integer" if pa.types.is_integer(arrow) else "float"
        return cls(plain.get(arrow, "boolean" if arrow == pa.bool_() else number))

    def with_look_at(self, schema: Schema, path: ColumnPath) -> "KeyType":
        """Only its values say that a column of strings holds UUIDs."""
        first = schema.first_value(path).to_pylist() if self.kind == "string" else []
        return KeyType("uuid text") if first and re.fullmatch(UUID_TEXT, str(first[0])) else self


def _is_sixteen_bytes(schema: Schema, path: ColumnPath) -> bool:
    """As Parquet and Arrow store a UUID, though not every writer marks it as one."""

    def holds(arrow: Any, names: ColumnPath) -> bool:
        if isinstance(arrow, pa.BaseExtensionType):
            return holds(arrow.storage_type, names)
        if isinstance(arrow, pa.MapType):
            return holds(arrow.key_type if names[0] == "key" else arrow.item_type, names[1:])
        if hasattr(arrow, "value_type"):
            return holds(arrow.value_type, names)
        if isinstance(arrow, pa.StructType | pa.Schema) and names:
            return any(own.name == names[0] and holds(own.type, names[1:]) for own in arrow)
        return arrow == pa.binary(UUID_BYTES)

    return any(holds(variant.schema, path) for variant in schema.variants)


def fraction_text(value: float) -> bytes:
    """As RealText in the kernels."""
    if value.is_integer():
        return b"%d" % value
    short = b"%.6g" % value
    return short if value in (float(short), float(np.float32(float(short)))) else b"%.17g" % value


def as_nanoseconds(name: str, times: list[Any]) -> tuple[list[int], TimeType]:
    """Given values do not say which unit a column has, so the type has none."""
    try:
        array = as_column(np.array(times) if isinstance(times[0], np.generic) else times)
    except pa.ArrowException:
        array = pa.nulls(1)
    time = TimeType.of(array.type)
    if time is None or array.null_count or len(set(map(type, times))) > 1:
        raise TypeError(
            f'The values of Category "{name}" must be times of one type, with no null, got '
            f"{times[:10]!r:.200}."
        )
    ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).to_pylist()
    # Arrow drops the nanoseconds of pandas' times.
    rests = (getattr(own, "nanosecond", 0) or getattr(own, "nanoseconds", 0) for own in times)
    exact = [own * time.tick_nanoseconds + rest for own, rest in zip(ticks, rests, strict=True)]
    return exact, dataclasses.replace(time, tick_nanoseconds=0)


def as_times(nanoseconds: list[int], time: TimeType) -> list[Any]:
    if time.kind == "date" and not any(own % _DAY_NANOSECONDS for own in nanoseconds):
        return pa.array([own // _DAY_NANOSECONDS for own in nanoseconds], pa.date32()).to_pylist()
    unit, tick = ("ns", 1) if any(own % 1000 for own in nanoseconds) else ("us", 1000)
    types = {"time": pa.time64(unit), "duration": pa.duration(unit)}
    arrow = types.get(time.kind, pa.timestamp(unit, time.zone))
    return pa.array([own // tick for own in nanoseconds], arrow).to_pylist()
