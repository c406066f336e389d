"""The values of a Category, kept as one Arrow array since there may be millions."""

import collections
import contextlib
import dataclasses
import decimal
import functools
import hashlib
import uuid
from collections.abc import Iterable, Mapping, Set
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfdata_ext._columns.key_types import UUID_BYTES, UUID_TEXT, fraction_text

Kind = Literal["string", "bytes", "integer", "boolean", "float"]
MAX_VALUES = 30_000_000
MAX_TEXT_BYTES = 1 << 30
TEXT_KINDS = ("string", "bytes")
_KINDS: dict[type, Kind] = {
    bool: "boolean",
    int: "integer",
    float: "float",
    decimal.Decimal: "float",
    str: "string",
    bytes: "bytes",
    uuid.UUID: "bytes",
}


def check_size(name: str, count: int, text_bytes: int) -> None:
    if count > MAX_VALUES or text_bytes > MAX_TEXT_BYTES:
        raise ValueError(
            f'Category "{name}" has at least {count:,} distinct values, of {text_bytes:,} bytes, '
            f"and the limit is {MAX_VALUES:,} values or {MAX_TEXT_BYTES >> 30} GiB. Hash them into "
            f'a fixed number of ids instead: Category("{name}", [], unknown=1_000_000).'
        )


def _kind_of(name: str, values: list[Any]) -> Kind:
    kinds = set()
    for own in set(map(type, values)):
        kind = next((kind for base, kind in _KINDS.items() if issubclass(own, base)), None)
        if kind is None:
            value = next(value for value in values if type(value) is own)
            raise TypeError(
                f'The values of Category "{name}" must be strings, numbers, booleans or times, got '
                f"{value!r:.200}. A null needs no place among them."
            )
        kinds.add(kind)
    if kinds <= {"string", "bytes"}:
        return "bytes" if kinds == {"bytes"} else "string"
    if kinds == {"integer", "float"}:
        return "float"
    if len(kinds) > 1:
        raise TypeError(
            f'The values of Category "{name}" must be of one type, got {sorted(kinds)} in '
            f"{values[:10]!r:.200}."
        )
    return kinds.pop()


def as_list(name: str, values: Any) -> list[Any]:
    if isinstance(values, tf.Tensor):
        values = values.numpy()
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        return list(values)  # tolist() would make integers of nanoseconds.
    if hasattr(values, "tolist"):
        values = values.tolist()
    elif hasattr(values, "to_pylist"):
        values = values.to_pylist()
    if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f'The values of Category "{name}" must be a list, got {values!r:.200}.')
    plain = (np.number, np.bool_, np.character)
    return [
        own.item() if isinstance(own, plain) and own.dtype.kind != "m" else own for own in values
    ]


def _number_text(name: str, value: Any) -> bytes:
    if value != value or abs(value) == float("inf"):
        raise ValueError(f'Category "{name}" has the value {value}. A null needs no place there.')
    return b"%d" % value if value == int(value) else fraction_text(float(value))


def _texts_of(name: str, kind: Kind, values: list[Any]) -> Iterable[str | bytes]:
    if kind == "float":
        return (_number_text(name, own) for own in values)
    return values if kind in TEXT_KINDS else (b"%d" % own for own in values)


def _all_match(texts: pa.LargeBinaryArray, form: str) -> bool:
    parts = (texts[:1], texts)  # The first mostly settles it.
    return all(not pc.match_substring_regex(own, f"^{form}$").false_count for own in parts)


def _decoded(text: bytes) -> str | bytes:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text


@dataclasses.dataclass(frozen=True, eq=False)
class CategoryValues:
    """Distinct values in the order of their ids.

    Attributes:
        texts: What is looked up and hashed. An integer is its decimal form, and a boolean 0 or 1.
            A time is the integer of its nanoseconds.
    """

    kind: Kind
    texts: pa.LargeBinaryArray

    @classmethod
    def of(cls, kind: Kind, texts: pa.LargeBinaryArray) -> "CategoryValues":
        """Floats that are all whole are integers, as pandas holds them beside a NaN."""
        is_whole = kind == "float" and _all_match(texts, r"-?\d+")
        return cls("integer" if is_whole else kind, texts)

    @classmethod
    def checked(cls, name: str, values: Any) -> "CategoryValues":
        if isinstance(values, cls):
            return values
        values = as_list(name, values)
        kind = _kind_of(name, values)
        is_text = kind in TEXT_KINDS
        if is_text and uuid.UUID in set(map(type, values)):
            values = [own.bytes if isinstance(own, uuid.UUID) else own for own in values]
        check_size(name, len(values), sum(map(len, values)) if is_text else 0)  # Before any copy.
        try:
            texts = pa.array(_texts_of(name, kind, values), pa.large_binary())
        except UnicodeError as error:
            raise ValueError(f'Category "{name}" has a bad value: {error}. Pass bytes.') from None
        check_size(name, len(texts), texts.total_values_length)
        result = cls.of(kind, texts)
        if len(pc.unique(texts)) < len(texts):
            repeated = collections.Counter(result.as_list).most_common(1)[0][0]
            raise ValueError(f'Category "{name}" has {repeated!r:.200} twice. List it once.')
        return result

    @property
    def is_text(self) -> bool:
        return self.kind in TEXT_KINDS

    @functools.cached_property
    def key_kind(self) -> str | None:
        """The kind of KeyType that they are of, as far as they show it."""
        if not len(self):
            return None
        if self.kind == "bytes" and _all_match(self.texts, f"(?s:.{{{UUID_BYTES}}})"):
            return "uuid"
        return "uuid text" if self.is_text and _all_match(self.texts, UUID_TEXT) else self.kind

    def __len__(self) -> int:
        return len(self.texts)

    def as_python(self, decodes: bool) -> list[Any]:
        """With `decodes`, text becomes str unless it is not UTF-8."""
        if self.is_text and decodes:
            with contextlib.suppress(pa.ArrowInvalid):
                return self.texts.cast(pa.large_string()).to_numpy(zero_copy_only=False).tolist()
        texts = self.texts.to_numpy(zero_copy_only=False).tolist()
        if self.is_text:
            return list(map(_decoded, texts)) if decodes else texts
        if self.kind == "boolean":
            return [text == b"1" for text in texts]
        return list(map(int if self.kind == "integer" else float, texts))

    @functools.cached_property
    def as_list(self) -> list[Any]:
        return self.as_python(decodes=self.kind == "string")

    def packed(self) -> bytes:
        """As UnpackValues in the kernels reads it: the count, each size, and then all the text."""
        _, offsets, text = self.texts.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(self) + 1, self.texts.offset * 8)
        sizes = np.concatenate([[len(self)], np.diff(bounds)], dtype="<u4", casting="unsafe")
        return b"".join([sizes.data, memoryview(text)[bounds[0] : bounds[-1]]])

    @functools.cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.packed()).digest()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CategoryValues):
            return NotImplemented
        return self.digest == other.digest and (self.kind == other.kind or not len(self))

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return CategoryValues, (self.kind, self.texts)

    def __deepcopy__(self, memo: Any) -> "CategoryValues":
        return self

    def __repr__(self) -> str:
        shown = repr(CategoryValues(self.kind, self.texts[:10]).as_list)
        return shown if len(self) <= 10 else f"{shown[:-1]}, ... {len(self) - 10} more]"
