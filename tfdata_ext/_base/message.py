"""A plan as the bytes that Message in the kernels reads. Saved graphs hold them.

They are Bencode. A real number is the eight bytes of a double, and a field that is None is left
out. An array is an input of the op, so that it is not copied, and the message has its number.
"""

import numbers
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base.eager import op_input


def encode(message: dict[str, Any]) -> tuple[bytes, list[Any]]:
    """The bytes, and the arrays that they refer to."""
    places: dict[int, int] = {}
    arrays: list[Any] = []

    def parts(value: Any) -> Iterator[bytes]:
        if isinstance(value, str):
            value = value.encode()
        elif isinstance(value, float):
            value = struct.pack("<d", value)
        if isinstance(value, bytes):
            yield b"%d:%b" % (len(value), value)
        elif isinstance(value, numbers.Integral | np.bool_):
            yield b"i%de" % int(value)
        elif isinstance(value, dict):
            yield b"d"
            for name in sorted(name for name in value if value[name] is not None):
                yield from parts(name)
                yield from parts(value[name])
            yield b"e"
        elif isinstance(value, list | tuple):
            yield b"l"
            for item in value:
                yield from parts(item)
            yield b"e"
        else:
            if places.setdefault(id(value), len(arrays)) == len(arrays):
                arrays.append(op_input(value) if isinstance(value, tf.Tensor) else value)
            yield from parts(places[id(value)])

    return b"".join(parts(message)), arrays
