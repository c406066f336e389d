"""The one place in Python that knows what a path is."""

import dataclasses
import glob
import os
import re
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from tfdata_ext._base import bridge


def is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


@dataclasses.dataclass(frozen=True)
class Location:
    """A file, a folder or a glob, which need not exist. It prints as messages should name it."""

    path: str

    @classmethod
    def of(cls, path: Any) -> "Location":
        return path if isinstance(path, Location) else cls(os.fsdecode(path))

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(os.path.join(self.path, name))

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def names(self) -> tuple[str, ...]:
        """Each folder on the way, and then its own name."""
        return PurePath(self.path).parts

    @property
    def for_kernel(self) -> bytes:
        """As ops and the bridge take it, and graphs hold it."""
        return os.fsencode(self.path)

    def absolute(self) -> "Location":
        return Location(os.path.abspath(self.path))

    def without_links(self) -> "Location":
        return Location(os.path.realpath(self.path))

    def names_below(self, folder: "Location") -> tuple[str, ...]:
        return PurePath(os.path.relpath(self.path, folder.path)).parts

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def entries(self) -> list["Location"]:
        """What this folder holds, in no order."""
        return [self / name for name in os.listdir(self.path)]

    def before_wildcards(self) -> "Location":
        names = self.names
        count = next((i for i, name in enumerate(names) if re.search("[*?[]", name)), len(names))
        return Location(str(PurePath(*names[:count])))

    def matches(self) -> set["Location"]:
        """What this stands for as a glob."""
        return {Location(path) for path in glob.glob(self.path, recursive=True) if path}

    def size(self) -> int:
        return os.path.getsize(self.path)

    def open(self) -> pa.NativeFile:
        return pa.OSFile(self.for_kernel)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write(self, data: bytes) -> None:
        with open(self.path, "wb") as file:
            file.write(data)

    def ends(self, count: int) -> tuple[bytes, bytes]:
        """The first and the last `count` bytes, which overlap in a short file."""
        with open(self.path, "rb") as file:
            first = file.read(count)
            file.seek(max(self.size() - count, 0))
            return first, file.read(count)

    # Both identities follow from the size and the ends, so a copy has the same. Checkpoints hold
    # them, which is why there are two.

    def table_identity(self) -> int:
        return int(bridge.call("file_digest", self.for_kernel)[0])

    def text_identity(self) -> list[Any]:
        return [self.size(), b"".join(self.ends(1024))]
