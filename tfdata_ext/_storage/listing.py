"""Turns paths, globs and folders into lists of files."""

import dataclasses
import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class FoundFile:
    """An absolute path, and the folders on it that a search found rather than the user named."""

    path: str
    folders: tuple[str, ...] = ()


def is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def path_list(name: str, value: Any) -> list[str]:
    """Checks that `value` is a path or a list of paths."""
    if tf.is_tensor(value) and not tf.is_symbolic_tensor(value) and value.dtype == tf.string:
        value = value.numpy()
    if hasattr(value, "tolist"):
        value = value.tolist()
    paths = list(value) if isinstance(value, list | tuple) else [value]
    for path in paths:
        if tf.is_symbolic_tensor(path):
            raise TypeError(
                f"{name} is a symbolic tensor, but files are found when the dataset is made. "
                "Pass the list of paths instead of mapping over them."
            )
        if not is_path(path):
            raise TypeError(f"{name} must be a path, a glob or a list of those, got {path!r:.200}.")
    if not paths:
        raise FileNotFoundError(f"{name} is an empty list. Pass at least one path.")
    return [os.fsdecode(path) for path in paths]


def _natural_key(path: str) -> list[Any]:
    """Sorts part-2 before part-10."""
    return [
        ([int(run) if i % 2 else run for i, run in enumerate(re.split("([0-9]+)", name))], name)
        for name in PurePath(path).parts
    ]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_"))


def visible_entries(folder: str) -> list[str]:
    """What a folder holds, in natural order, without markers such as _SUCCESS and .crc files."""
    names = [name for name in os.listdir(folder) if not _is_hidden(name)]
    return [os.path.join(folder, name) for name in sorted(names, key=_natural_key)]


def _walk(
    path: str, list_folder: Callable[[str], list[str]], above: tuple[str, ...] = ()
) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in above:  # A link may lead back up.
        for entry in list_folder(path):
            yield from _walk(entry, list_folder, (*above, real))


def _glob(pattern: str) -> tuple[str, list[str]]:
    """The folder before the first wildcard, and the matches."""
    parts = PurePath(pattern).parts
    fixed = next((i for i, part in enumerate(parts) if re.search("[*?[]", part)), len(parts))
    # A name that the pattern itself starts with "_" or "." is asked for.
    asked = [part for part in parts[fixed:] if _is_hidden(part)]
    matches = [
        match
        for match in set(glob.glob(pattern, recursive=True))
        if all(
            not _is_hidden(name) or any(PurePath(name).match(part) for part in asked)
            for name in PurePath(match).parts[fixed:]
        )
    ]
    return str(PurePath(*parts[:fixed])), sorted(matches, key=_natural_key)


def find_files(
    name: str, value: Any, list_folder: Callable[[str], list[str]] = visible_entries
) -> list[FoundFile]:
    """The files that a path, glob, folder or list of those stands for, in reading order."""
    found = []
    for given in path_list(name, value):
        root, matches = (given, [given]) if os.path.exists(given) else _glob(given)
        # "**" matches a folder and also the files in it.
        files = dict.fromkeys(
            os.path.abspath(file)
            for match in matches
            if match
            for file in _walk(match, list_folder)
        )
        if not files:
            advice = "Only local files are read" if "://" in given else "Check the path"
            raise FileNotFoundError(f"No file matches {given!r}. {advice}.")
        found += [
            FoundFile(file, PurePath(os.path.relpath(file, root)).parts[:-1]) for file in files
        ]
    return found
