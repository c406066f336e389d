"""The one place in Python that knows what a path is."""

import contextlib
import dataclasses
import fnmatch
import glob
import itertools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any, ClassVar, TypeVar

import pyarrow as pa

from tfdata_ext._base import bridge
from tfdata_ext._storage import store
from tfdata_ext._storage.catalog import Catalog, Key
from tfdata_ext._storage.outages import retried
from tfdata_ext._storage.side_by_side import with_progress
from tfdata_ext._storage.url import Url, refuse_secret
from tfdata_ext._storage.whole_files import write_whole

_Result = TypeVar("_Result")


def is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


@dataclasses.dataclass(frozen=True)
class Location:
    """A file, a folder or a glob, which need not exist. It prints as messages should name it."""

    path: str
    # Whether each question about it is a request, which takes long to answer.
    is_remote: ClassVar[bool] = False

    @classmethod
    def of(cls, path: Any) -> "Location":
        """A path, or a URL. One that holds a secret is refused."""
        if isinstance(path, Location):
            return path
        url = Url.parse(text := os.fsdecode(path))
        if url and url.is_store:
            catalog = Catalog(url)
            location = StoreLocation.at(catalog, catalog.given)
            return dataclasses.replace(location, ends_in_slash=url.path.endswith("/"))
        if url and url.scheme == "file":
            if url.authority not in ("", "localhost"):
                raise ValueError(f"{text} names a host. Write a local path as file:///folder/file.")
            return Location(url.path)
        refuse_secret(text)
        return Location(text)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(os.path.join(self.path, name))

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def parent(self) -> "Location":
        """The topmost folder is its own."""
        return Location(os.path.dirname(self.path))

    @property
    def missing_advice(self) -> str:
        if Url.parse(self.path):
            return "A URL must start with s3://, gs://, abfs://, abfss:// or file://."
        if re.match("(s3|gs|abfss?):/", self.path):
            return "Pass a URL as a string, since a pathlib.Path drops one of its slashes."
        return "Check the path."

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

    @retried
    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write(self, data: bytes) -> None:
        write_whole(self.path, data)

    @retried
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


@dataclasses.dataclass(frozen=True)
class StoreLocation(Location):
    """An object or a folder in a store. All that come from one URL share what has been listed."""

    key: Key
    catalog: Catalog = dataclasses.field(compare=False, repr=False)
    ends_in_slash: bool = dataclasses.field(default=False, compare=False)
    is_remote: ClassVar[bool] = True

    @classmethod
    def at(cls, catalog: Catalog, key: Key) -> "StoreLocation":
        return cls(str(catalog.url(key)), key, catalog)

    @property
    def url(self) -> Url:
        return self.catalog.url(self.key)

    def __truediv__(self, name: str) -> "StoreLocation":
        # A listed name starts with a slash where the key has an empty one.
        names = [name] if name.startswith("/") else PurePath(name).parts
        return self.at(self.catalog, (*self.key, *names))

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def parent(self) -> "StoreLocation":
        return self.at(self.catalog, self.key[:-1])

    @property
    def missing_advice(self) -> str:
        return "Check the URL, in which ? starts the options and is no wildcard."

    @property
    def names(self) -> tuple[str, ...]:
        return (self.url.root, *self.key)

    def absolute(self) -> "StoreLocation":
        return self

    def without_links(self) -> "StoreLocation":
        return self

    def names_below(self, folder: Location) -> tuple[str, ...]:
        return self.names[len(folder.names) :]

    def exists(self) -> bool:
        return self.catalog.is_folder(self.key) is not None

    def is_file(self) -> bool:
        return self.catalog.is_folder(self.key) is False

    def is_folder(self) -> bool:
        return self.catalog.is_folder(self.key) is True

    def entries(self) -> list[Location]:
        self.catalog.list_whole([self.key])
        return [self / name for name in self.catalog.names(self.key)]

    def before_wildcards(self) -> "StoreLocation":
        return self.at(self.catalog, tuple(itertools.takewhile(_is_plain, self.key)))

    def matches(self) -> set[Location]:
        catalog, keys = self.catalog, [self.before_wildcards().key]
        if keys == [self.key]:
            return {self} if self.exists() else set()
        patterns = self.key[len(keys[0]) :]
        for index, pattern in enumerate(patterns):
            if pattern == "**":
                catalog.list_whole(keys)
                for key in keys:  # It grows.
                    keys += (own for own in catalog.folders_in(key) if own[-1][0] != ".")
                keys = list(dict.fromkeys(keys))
                continue
            catalog.list_each(keys)
            takes_files = index == len(patterns) - 1 and not self.ends_in_slash
            keys = [
                (*key, name)
                for key in keys
                for name in catalog.names(key)
                if _is_match(name, pattern) and (takes_files or catalog.is_folder((*key, name)))
            ]
        catalog.list_whole(filter(catalog.is_folder, keys))
        return {self.at(catalog, key) for key in keys}

    def size(self) -> int:
        self.exists()  # Or an earlier dataset's version of it would be read.
        return store.size(self.url)

    def open(self) -> pa.NativeFile:
        return pa.PythonFile(store.ObjectFile(self.url, self.size()), "r")

    def read(self) -> bytes:
        return store.read(self.url, 0, store.current_size(self.url))

    def write(self, data: bytes) -> None:
        # A store would take it, and the object would then hide the folder.
        is_folder = self.ends_in_slash
        with contextlib.suppress(PermissionError):  # A role may be allowed only to write.
            is_folder = is_folder or self.is_folder()
        if is_folder:
            raise IsADirectoryError(f"{self} is a folder. Add a file's name, before any ?.")
        store.write(self.url, data)

    def ends(self, count: int) -> tuple[bytes, bytes]:
        if (self.key, count) not in self.catalog.ends:
            last = max(self.size() - count, 0)
            both = store.read(self.url, 0, count), store.read(self.url, last, count)
            self.catalog.ends[self.key, count] = both
        return self.catalog.ends[self.key, count]


def _is_plain(name: str) -> bool:
    return not re.search("[*[]", name)


def _is_match(name: str, pattern: str) -> bool:
    is_hidden = name.startswith(".") and not pattern.startswith(".")
    return not is_hidden and fnmatch.fnmatchcase(name, pattern.replace("?", "[?]"))


def for_each(
    action: str, function: Callable[[Location], _Result], locations: Sequence[Location]
) -> list[_Result]:
    """Side by side and with progress, if any is remote. Then `function` should not `warn`."""
    if any(location.is_remote for location in locations):
        return with_progress(action, function, locations)
    return [function(location) for location in locations]
