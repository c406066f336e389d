"""Asks an object store, through the kernels, so that retries and faults exist once."""

import atexit
import ctypes
import io
from typing import Any

import numpy as np
import pyarrow.fs  # It loads each store's library, and its exit handler must run after ours.
import tensorflow as tf

from tfdata_ext._base import bridge, interruptible
from tfdata_ext._base.errors import fault_of
from tfdata_ext._storage.url import Url

# As for a local file.
_BUILT_IN_ERRORS = {
    tf.errors.NotFoundError: FileNotFoundError,
    tf.errors.PermissionDeniedError: PermissionError,
    tf.errors.InvalidArgumentError: ValueError,
}


def _ask(name: str, url: Url, *arguments: Any, lends: bool = False) -> Any:
    def call() -> np.ndarray | bytes:
        numbers = bridge.call(name, str(url).encode(errors="surrogateescape"), *arguments)
        return ctypes.string_at(*numbers.tolist()) if lends else numbers

    try:
        return interruptible.call(call)
    except tuple(_BUILT_IN_ERRORS) as error:
        raise _BUILT_IN_ERRORS[type(error)](fault_of(error).message) from None


def current_size(url: Url) -> int:
    """Asks anew. Later reads are of the version that this finds."""
    return int(_ask("find_object", url)[0])


def size(url: Url) -> int:
    return int(_ask("object_size", url)[0])


def read(url: Url, offset: int, count: int) -> bytes:
    return _ask("read_object", url, ctypes.c_int64(offset), ctypes.c_int64(count), lends=True)


def write(url: Url, data: bytes) -> None:
    _ask("write_object", url, data, ctypes.c_int64(len(data)))


def delete(url: Url) -> None:
    _ask("delete_object", url)


def list_below(url: Url, is_recursive: bool) -> list[tuple[str, int | None]]:
    """Each path below a folder, with its size, which is None for a folder."""
    lines = _ask("list_objects", url, ctypes.c_bool(is_recursive), lends=True)
    entries = (
        line.split(" ", 1) for line in lines.decode(errors="surrogateescape").split("\0")[:-1]
    )
    return [(path, None if size == "-1" else int(size)) for size, path in entries]


def patience_milliseconds() -> int:
    """For how long a passing fault is retried."""
    return int(bridge.call("patience_milliseconds")[0])


def without_secrets(text: str) -> str:
    """Takes out the credentials that a store's reply may repeat."""
    lent = bridge.call("without_secrets", text.encode(errors="replace"))
    return ctypes.string_at(*lent.tolist()).decode()


class ObjectFile(io.RawIOBase):
    """For pyarrow to read headers and footers from."""

    def __init__(self, url: Url, size: int) -> None:
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, count: int = -1) -> bytes:
        data = read(self._url, self._position, self._size if count < 0 else count)
        self._position += len(data)
        return data


@atexit.register
def _close_stores() -> None:
    (is_idle,) = bridge.call("close_stores")
    if not is_idle and hasattr(pyarrow.fs, "ensure_s3_finalized"):
        atexit.unregister(pyarrow.fs.ensure_s3_finalized)  # It would wait for the stuck request.
