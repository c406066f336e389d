"""The file that `Resume` keeps. It is a stored format: later releases must read it.

It is a line with the version, a line of JSON, the bytes of each array, and a SHA-256 of all that.
"""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

_VERSION = 1
_DIGEST_BYTES = 32
_FIRST_LINES = re.compile(rb"tfdata_ext backup ([0-9]{1,9})\n(?:([^\n]*)\n)?")


@dataclasses.dataclass(frozen=True)
class Backup:
    """A `fit` between two of its epochs."""

    # How many are done.
    epochs: int
    # What `data_state.py` and `model_state.py` describe.
    data: dict[str, Any]
    model: dict[str, Any]
    arrays: list[np.ndarray]

    def pieces(self) -> Iterator[Any]:
        """The file, as buffers."""
        arrays = [[array.dtype.name, array.shape] for array in self.arrays]
        header = {"epochs": self.epochs, "data": self.data, "model": self.model, "arrays": arrays}
        lines = f"tfdata_ext backup {_VERSION}\n{json.dumps(header)}\n".encode()
        digest = hashlib.sha256()
        for piece in (
            memoryview(lines),
            *(array.ravel().view(np.uint8).data for array in self.arrays),
        ):
            digest.update(piece)
            yield piece
        yield digest.digest()

    @classmethod
    def parse(cls, data: bytes | bytearray, place: object) -> "Backup":
        lines = _FIRST_LINES.match(data)
        if lines and int(lines[1]) > _VERSION:
            raise ValueError(
                f"{place} has format version {int(lines[1])}, and this tfdata_ext reads up to "
                f"{_VERSION}. Upgrade tfdata_ext."
            )
        digest = hashlib.sha256(memoryview(data)[:-_DIGEST_BYTES]).digest()
        if not lines or digest != data[-_DIGEST_BYTES:]:
            raise ValueError(
                f"{place} is damaged: its contents do not match their checksum. Restore it from a "
                "copy, or delete it to train from the start."
            )
        header, offset, arrays = json.loads(lines[2]), lines.end(), []
        for dtype, shape in header["arrays"]:
            arrays.append(np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape))
            offset += arrays[-1].nbytes
        return cls(header["epochs"], header["data"], header["model"], arrays)
