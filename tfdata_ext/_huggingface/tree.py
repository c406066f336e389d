"""The files below a folder, by their paths from it, as `datasets` sees and matches them."""

import fnmatch
import functools
import re
from collections.abc import Iterable, Iterator

from tfdata_ext._storage.folders import read_json
from tfdata_ext._storage.location import Location

_NOT_DATA = re.compile(
    r"(README|LICEN[CS]E)[^/]*|config\.json|dataset_(infos?|dict)\.json|dummy_data\.zip"
    r"|.*\.(md|py|ipynb|sh|ya?ml|toml|cff|lock)"
)
# What writers leave while they work, or when they are stopped.
_UNFINISHED = re.compile(r"_temporary|.*\.incomplete")


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def may_be_data(path: str) -> bool:
    return not _NOT_DATA.fullmatch(name_of(path))


def has_wildcards(pattern: str) -> bool:
    return bool(re.search(r"[*?[]", pattern))


class Tree:
    """Lists each folder once, and only when a pattern leads into it."""

    def __init__(self, folder: Location, above: tuple[Location, ...] = ()) -> None:
        self.folder = folder
        self._above = above

    @functools.cached_property
    def _entries(self) -> tuple[dict[str, Location], dict[str, "Tree"]]:
        real = self.folder.without_links()
        if real in self._above:  # A link may lead back up.
            return {}, {}
        entries = {entry.name: entry for entry in self.folder.entries()}
        if "state.json" in entries and (
            saved := read_json(entries["state.json"]).get("_data_files")
        ):
            # The other Arrow files of a saved dataset are left over from `map`.
            return {own["filename"]: self.folder / own["filename"] for own in saved}, {}
        folders = {
            name: Tree(entry, (*self._above, real))
            for name, entry in entries.items()
            if entry.is_folder()
        }
        return {name: entry for name, entry in entries.items() if name not in folders}, folders

    @property
    def files(self) -> dict[str, Location]:
        return self._entries[0]

    @property
    def folders(self) -> dict[str, "Tree"]:
        return self._entries[1]

    @functools.cached_property
    def paths(self) -> list[str]:
        """Every file that is not hidden."""
        return self.glob("**")

    def below(self, path: str) -> "Tree | None":
        tree: Tree | None = self
        for name in _names(path):
            tree = tree.folders.get(name) if tree else None
        return tree

    def locate(self, paths: Iterable[str]) -> list[Location]:
        located = []
        for path in paths:
            folder, _, name = path.rpartition("/")
            tree = self.below(folder)
            assert tree is not None
            located.append(tree.files[name])
        return located

    def glob(self, pattern: str) -> list[str]:
        """Matching files, sorted as text. Hidden ones match only where the pattern hides too."""
        return sorted(set(self._matches(_names(pattern) or [""])))

    def _matches(self, patterns: list[str]) -> Iterator[str]:
        first, *rest = patterns
        if not rest and first != "**":
            yield from _shown(self.files, first, (".",))
            return
        if first == "**":
            yield from self._matches(rest or ["*"])
            rest = patterns
        for name in _shown(self.folders, first, (".", "__")):
            if name == first or not _UNFINISHED.fullmatch(name):
                yield from (f"{name}/{path}" for path in self.folders[name]._matches(rest))


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _shown(names: dict, pattern: str, hiding: tuple[str, ...]) -> list[str]:
    if not has_wildcards(pattern):
        return [pattern] if pattern in names else []
    return [
        name
        for name in names
        if fnmatch.fnmatchcase(name, pattern)
        and name.startswith(hiding) == pattern.startswith(hiding)
    ]
