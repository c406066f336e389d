"""Selectors as a file of versioned JSON.

The file is `{"format": ..., "version": 2, "sha256": ..., "columns": ...}`. A string, a finite
number, a boolean and null stand for themselves. Anything else is an object with one key, which says
what it is. The digest is of "columns" as `_compact` writes it, so white space does not matter.
"""

import collections
import dataclasses
import datetime
import hashlib
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfdata_ext._columns.category_values import CategoryValues
from tfdata_ext._columns.selector import SELECTORS, Selector, checked_dtype
from tfdata_ext._columns.selectors.column import TIME_TYPES
from tfdata_ext._columns.structure import copied
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._storage.location import Location, is_path

_FORMAT = "tfdata_ext columns"
# Version 2 added selectors, and fields that have defaults, so version 1 is read the same way.
_VERSION = 2
_PLAIN = (str, int, bool, type(None))


def _encoded_values(values: CategoryValues) -> dict[str, Any]:
    # Most bytes are text, and are easier to read so.
    items = values.as_python(decodes=True)
    if bytes in set(map(type, items)):
        items = list(map(_encoded, items))
    return {"values": [values.kind, items]}


def _encoded_time(value: Any) -> dict[str, Any]:
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        value = value.to_numpy()  # Of pandas, and finer than Python's types.
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"numpy_time": [value.dtype.name, int(value.astype(np.int64))]}
    if isinstance(value, datetime.timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    kind = next(
        own for own in ("datetime", "date", "time") if isinstance(value, vars(datetime)[own])
    )
    return {kind: value.isoformat()}


def _encoded_field(selector: Selector, name: str, value: Any) -> Any:
    is_counts = name in selector._learned and isinstance(value, np.ndarray)
    return {"counts": value.tolist()} if is_counts else _encoded(value)


def _encoded(value: Any) -> Any:
    if tf.is_tensor(value):
        value = tf.get_static_value(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, TIME_TYPES):
        return _encoded_time(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if isinstance(value, tf.DType):
        return {"dtype": value.name}
    if isinstance(value, CategoryValues):
        return _encoded_values(value)
    if isinstance(value, pc.Expression):
        # Arrow's own form, a record batch, which names functions and holds no code.
        return {"expression": value.__reduce__()[1][0].hex().decode()}
    if isinstance(value, TimeType):
        return {"time_type": dataclasses.astuple(value)}
    if isinstance(value, dict):
        return {"dict": [[_encoded(key), _encoded(own)] for key, own in value.items()]}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {"namedtuple": [type(value).__name__, value._fields, list(map(_encoded, value))]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": list(map(_encoded, value))}
    if isinstance(value, Selector):
        # A user's subclass is saved as the selector that it extends.
        name = next(own.__name__ for own in type(value).__mro__ if own in SELECTORS.values())
        saved = value._saved().items()
        return {name: {key: _encoded_field(value, key, own) for key, own in saved}}
    raise TypeError(
        f"{value!r:.200} cannot be saved. Use a number, string, bytes or time in its place."
    )


def _decoded_values(kind: Any, items: list[Any]) -> CategoryValues:
    if dict in set(map(type, items)):
        items = list(map(_decoded, items))
    values = CategoryValues.checked("values", items)
    kinds = ("string", "bytes") if values.is_text else (values.kind,)
    if kind not in (kinds if items else (*kinds, "integer", "boolean")):
        raise ValueError(f"values of the kind {kind!r} are {values.kind}")
    return dataclasses.replace(values, kind=kind)


def _decoded_namedtuple(name: str, fields: list[str], items: list[Any]) -> Any:
    return collections.namedtuple(name, fields, rename=True)(*map(_decoded, items))


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "hex": bytes.fromhex,
    "dtype": checked_dtype,
    "values": lambda own: _decoded_values(*own),
    "counts": lambda own: np.array(own, np.int64),
    "expression": lambda own: pc.Expression._deserialize(pa.py_buffer(bytes.fromhex(own))),
    "time_type": lambda own: TimeType(*own),
    "dict": lambda pairs: {_decoded(key): _decoded(own) for key, own in pairs},
    "namedtuple": lambda own: _decoded_namedtuple(*own),
    "list": lambda items: list(map(_decoded, items)),
    "tuple": lambda items: tuple(map(_decoded, items)),
    "numpy_time": lambda own: np.int64(own[1]).astype(own[0]),
    "timedelta": lambda own: datetime.timedelta(*own),
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
}


def _decoded(value: Any) -> Any:
    if isinstance(value, (*_PLAIN, float)):
        return value
    ((tag, contents),) = value.items()
    if tag in SELECTORS:
        return SELECTORS[tag]._restored({key: _decoded(own) for key, own in contents.items()})
    return _DECODERS[tag](contents)


def _compact(value: Any) -> bytes:
    # A lone surrogate becomes its escape in JSON.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _location(path: Any) -> Location:
    if not is_path(path):
        raise TypeError(f"path must be a file's path or URL, got {path!r:.200}.")
    return Location.of(path)


def save_columns(columns: Any, path: Any) -> None:
    """Writes a structure of selectors as JSON, with all that `adapt` found.

    Example:
        >>> tfe.save_columns((tfe.Category("city", ["Oslo"]), "label"), "columns.json")
        >>> tfe.load_columns("columns.json")[0].values
        ['Oslo']
    """
    location = _location(path)
    body = _compact(_encoded(copied(columns)))
    header = {"format": _FORMAT, "version": _VERSION, "sha256": hashlib.sha256(body).hexdigest()}
    location.write(b"".join([_compact(header)[:-1], b',\n"columns":', body, b"}\n"]))


def _not_columns(location: Location, problem: str) -> ValueError:
    return ValueError(
        f"{location} cannot be loaded as columns: {problem}. Restore the file that save_columns "
        "wrote. To change one, load it, change the selectors and save it again."
    )


def _read_document(location: Location) -> dict[str, Any]:
    data = location.read()
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _not_columns(location, f"it is not JSON ({error!s:.200})") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise _not_columns(location, f'it lacks "format": "{_FORMAT}"')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _not_columns(location, f"its version is {version!r:.50}")
    if version > _VERSION:
        raise ValueError(
            f"{location} holds columns of version {version}, and this release reads up to version "
            f"{_VERSION}. Install a newer tfdata_ext."
        )
    return document


def load_columns(path: Any) -> Any:
    """Reads what `save_columns` wrote. It runs no code, and refuses a file that has changed.

    Example:
        >>> tfe.save_columns({"age": tfe.Scale("age", 40, 10)}, "columns.json")
        >>> tfe.load_columns("columns.json")
        {'age': Scale(name='age', center=40.0, scale=10.0, log=False, per_window=False)}
    """
    location = _location(path)
    document = _read_document(location)
    try:
        if hashlib.sha256(_compact(document["columns"])).hexdigest() == document["sha256"]:
            return copied(_decoded(document["columns"]))
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise _not_columns(location, f"it is damaged ({error!r:.300})") from None
    raise _not_columns(location, "it is damaged or edited, and does not match its digest")
