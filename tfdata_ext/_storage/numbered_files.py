"""Files that replace each other, so that a kill at any moment leaves a whole one."""

import contextlib
import os
import re
from collections.abc import Iterable
from typing import Any

from tfdata_ext._storage import store
from tfdata_ext._storage.location import Location, StoreLocation

# ctypes takes less than 2 GiB at once.
_READ_BYTES = 256 << 20
_UNFINISHED = ".unfinished"


class NumberedFiles:
    """`STEM-NUMBER.SUFFIX` in a local folder. Other files there are never touched.

    Each has a new name, since Azure empties an object before it is written over.
    """

    def __init__(self, folder: Location, stem: str, suffix: str) -> None:
        self.folder, self._stem, self._suffix = folder, stem, suffix
        self._pattern = re.compile(rf"{stem}-([0-9]+)\.{suffix}({re.escape(_UNFINISHED)})?")

    @staticmethod
    def at(path: Any, stem: str, suffix: str) -> "NumberedFiles":
        folder = Location.of(path)
        if folder.is_remote:
            return _NumberedObjects(folder, stem, suffix)
        # A URL that is not understood would become a folder on a disk that may not last.
        if not folder.path or re.match(r"\s*[A-Za-z][\w+.-]+:/", folder.path):
            raise ValueError(f"{folder.path!r} cannot be written to. {folder.missing_advice}")
        return NumberedFiles(folder.absolute(), stem, suffix)

    def check_writable(self) -> None:
        os.makedirs(self.folder.path, exist_ok=True)
        if not os.access(self.folder.path, os.W_OK):
            raise PermissionError(f"{self.folder} cannot be written to. Choose another folder.")

    def newest(self) -> Location | None:
        whole = [name for name, is_whole in self._own().items() if is_whole]
        return self.folder / whole[-1] if whole else None

    def add(self, number: int, pieces: Iterable[Any]) -> None:
        """Writes a file of these buffers, and then removes the others."""
        name = f"{self._stem}-{number}.{self._suffix}"
        self._write(self.folder / name, pieces)
        self.clear(but=name)

    def clear(self, but: str | None = None) -> None:
        for name in self._own():
            if name != but:
                self._delete(self.folder / name)

    def _own(self) -> dict[str, bool]:
        """Whether each was written to its end. The oldest comes first."""
        listed = self._list()
        found = [(int(own[1]), own[0]) for own in map(self._pattern.fullmatch, listed) if own]
        return {name: listed[name] for _, name in sorted(found)}

    def _list(self) -> dict[str, bool]:
        names = os.listdir(self.folder.path) if self.folder.exists() else []
        return {name: not name.endswith(_UNFINISHED) for name in names}

    def read(self, file: Location) -> bytes | bytearray:
        return file.read()

    def _write(self, file: Location, pieces: Iterable[Any]) -> None:
        os.makedirs(self.folder.path, exist_ok=True)
        try:
            with open(file.path + _UNFINISHED, "wb") as unfinished:
                unfinished.writelines(pieces)
                unfinished.flush()
                os.fsync(unfinished.fileno())
            os.replace(file.path + _UNFINISHED, file.path)
        finally:
            self._delete(Location(file.path + _UNFINISHED))
        # The new name must outlast a power cut before the old one goes. Not all mounts can do it.
        with contextlib.suppress(OSError):
            descriptor = os.open(self.folder.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _delete(self, file: Location) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(file.path)


class _NumberedObjects(NumberedFiles):
    """The same in a store, where an object appears whole."""

    folder: StoreLocation

    def check_writable(self) -> None:
        """Only writing would tell."""

    def _list(self) -> dict[str, bool]:
        # Azure has an empty object until all of it is there.
        shows_early = self.folder.url.kind == "abfs"
        entries = store.list_below(self.folder.url, is_recursive=False)
        return {name: size > 0 or not shows_early for name, size in entries if size is not None}

    def read(self, file: Any) -> bytes | bytearray:
        data = bytearray(store.current_size(file.url))
        for start in range(0, len(data), _READ_BYTES):
            data[start : start + _READ_BYTES] = store.read(file.url, start, _READ_BYTES)
        return data

    def _write(self, file: Any, pieces: Iterable[Any]) -> None:
        store.write(file.url, b"".join(pieces))

    def _delete(self, file: Any) -> None:
        store.delete(file.url)
