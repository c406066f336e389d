"""Turns paths, globs and folders into lists of files."""

import dataclasses
import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf

from tfdata_ext._base.errors import warn
from tfdata_ext._storage.commit_markers import committed
from tfdata_ext._storage.location import Location, for_each, is_path

_WRITERS_OWN = (
    "__",
    "_temporary",
    "_tmp",
    "_staging",
    "_delta_log",
    "_change_data",
    "_spark_metadata",
    "_symlink_format_manifest",
    "_checkpoint",
    "_impala",
)
_DATA_FILE = re.compile(r"\.(parquet|arrow|feather|txt|gz|zst|bz2)$")
FolderLister = Callable[[Location], list[Location]]


@dataclasses.dataclass(frozen=True)
class FoundFile:
    """An absolute location, and the folders on it that a search found, not the user named."""

    location: Location
    folders: tuple[str, ...] = ()


def given_locations(name: str, value: Any) -> list[Location]:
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
        if not is_path(path) and not isinstance(path, Location):
            # A URL in it may hold a secret.
            got = f"a {type(path).__name__}" if ":/" in repr(path) else repr(path)
            raise TypeError(f"{name} must be a path, a glob or a list of those, got {got:.200}.")
    if not paths:
        raise FileNotFoundError(f"{name} is an empty list. Pass at least one path.")
    return [Location.of(path) for path in paths]


def look_for(locations: list[Location]) -> list[Location]:
    """Asks a store about all of them at once. They remember its answers."""
    if len(locations) > 1 and any(location.is_remote for location in locations):
        for_each("Finding", lambda location: location.exists(), locations)
    return locations


def natural_key(location: Location) -> list[Any]:
    """Sorts part-2 before part-10."""
    return [
        ([int(run) if i % 2 else run for i, run in enumerate(re.split("([0-9]+)", name))], name)
        for name in location.names
    ]


def _is_hidden(name: str) -> bool:
    """As Spark has it, to which `_day=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _warn_of_skipped(skipped: Iterable[Location]) -> None:
    """Of those that may hold data, unlike what writers keep for themselves."""
    doubted = [
        own
        for own in skipped
        if own.name.startswith("_")
        and not own.name.startswith(_WRITERS_OWN)
        and (_DATA_FILE.search(own.name) or own.is_folder())
    ]
    if doubted:
        more = f" and {len(doubted) - 1} more" if len(doubted) > 1 else ""
        warn(
            f"{min(doubted, key=natural_key)}{more} is left out, as its name starts with an "
            "underscore. To read it, rename it or pass its path too."
        )


def visible_entries(folder: Location) -> list[Location]:
    """What a folder holds, in natural order, without markers such as _SUCCESS and .crc files."""
    entries = folder.entries()
    _warn_of_skipped(own for own in entries if _is_hidden(own.name))
    return sorted((own for own in entries if not _is_hidden(own.name)), key=natural_key)


def _walk(
    location: Location, list_folder: FolderLister, above: tuple[Location, ...] = ()
) -> Iterator[Location]:
    if not location.is_folder():
        yield location
    elif (real := location.without_links()) not in above:  # A link may lead back up.
        for entry in list_folder(location):
            yield from _walk(entry, list_folder, (*above, real))


def _visible_matches(pattern: Location) -> list[Location]:
    fixed = len(pattern.before_wildcards().names)
    # A name that the pattern itself starts with "_" or "." is asked for.
    asked = [part for part in pattern.names[fixed:] if _is_hidden(part)]
    matches, skipped = [], set()
    for match in pattern.matches():
        place = pattern.before_wildcards()
        for name in match.names[fixed:]:
            place /= name
            if _is_hidden(name) and not any(fnmatch.fnmatchcase(name, part) for part in asked):
                skipped.add(place)
                break
        else:
            matches.append(match)
    _warn_of_skipped(skipped)
    return sorted(matches, key=natural_key)


def find_files(
    name: str, value: Any, list_folder: FolderLister = visible_entries
) -> list[FoundFile]:
    """The files that a path, glob, folder or list of those stands for, in reading order."""
    found = []
    for given in look_for(given_locations(name, value)):
        if given.exists():
            root, matches = given, [given]
        else:
            root, matches = given.before_wildcards(), _visible_matches(given)
        # "**" matches a folder and also the files in it.
        files = dict.fromkeys(
            file.absolute() for match in matches for file in _walk(match, list_folder)
        )
        if not files:
            raise FileNotFoundError(f"No file matches {str(given)!r}. {given.missing_advice}")
        current = list(files) if given.is_file() else committed(list(files))
        if not current:
            raise ValueError(
                f"The markers beside {next(iter(files))} show that no file of {given} is "
                "committed. Wait for the Databricks job that writes them, or run it again."
            )
        found += [FoundFile(file, file.names_below(root)[:-1]) for file in current]
    return found
