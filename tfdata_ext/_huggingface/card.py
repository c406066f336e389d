"""The configurations that a dataset card lists, in the YAML header of its README.md."""

import dataclasses
import fnmatch
import functools
import posixpath
import re
from collections.abc import Callable
from typing import Any

from tfdata_ext._huggingface.file_kinds import data_files
from tfdata_ext._huggingface.named_files import named_config
from tfdata_ext._huggingface.shards import check_one_upload, check_shards
from tfdata_ext._huggingface.splits import DEFAULT_CONFIG, Config, Layout, Split
from tfdata_ext._huggingface.tree import Tree, has_wildcards
from tfdata_ext._storage.location import Location

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|$)", re.DOTALL)


def _card_error(folder: Location, problem: str) -> ValueError:
    return ValueError(
        f"The dataset card of {folder} {problem}. Mend its README.md, or pass a list of files."
    )


def _read_card(tree: Tree) -> dict[str, Any]:
    texts = []
    if "README.md" in tree.files and (header := _HEADER.match(tree.files["README.md"].read())):
        texts.append(header[1])
    if ".huggingface.yaml" in tree.files:
        texts.append(tree.files[".huggingface.yaml"].read())
    card: dict[str, Any] = {}
    for text in texts:
        import yaml  # Only a folder with a card needs it.

        try:
            card |= yaml.safe_load(text) or {}
        except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
            if b"configs" in text:
                reason = " ".join(str(error).split())
                raise _card_error(tree.folder, f"is not valid YAML ({reason:.300})") from None
    return card


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _dicts(value: Any) -> list[dict[str, Any]]:
    return [own for own in _as_list(value) if isinstance(own, dict)]


def _is_name(value: Any) -> bool:
    return value is not None and not isinstance(value, list | dict)


@dataclasses.dataclass(frozen=True)
class _CardConfig:
    tree: Tree
    name: str
    entry: dict[str, Any]
    info: dict[str, Any]

    def __call__(self) -> Config:
        if self.entry.get("filters"):
            raise self._error("has filters, which are not applied here (see filter=)")
        if self.entry.get("data_files") is not None:
            found = Config(
                {
                    split: functools.partial(self._listed, split, patterns)
                    for split, patterns in self._patterns().items()
                }
            )
        elif below := self.tree.below(self._inside("")):
            found = named_config(below)
        else:
            raise FileNotFoundError(
                f"{self.tree.folder} has no folder {self._inside('')!r}, which holds the "
                f"configuration {self.name!r}. Download it, or pass another config=."
            )
        splits = {
            split: functools.partial(self._described, split, find)
            for split, find in found.splits.items()
        }
        return Config.of(splits)

    def _error(self, problem: str) -> ValueError:
        return _card_error(self.tree.folder, f"lists a configuration {self.name!r} that {problem}")

    def _patterns(self) -> dict[str, list[Any]]:
        listed = _as_list(self.entry["data_files"])
        if not _dicts(listed):
            return {"train": listed}
        patterns = {
            str(own["split"]): _as_list(own["path"])
            for own in _dicts(listed)
            if _is_name(own.get("split")) and "path" in own
        }
        if len(patterns) < len(listed):
            raise self._error("needs a `split` of its own and a `path` in each of its data_files")
        return patterns

    def _inside(self, pattern: Any) -> str:
        """The pattern, from the dataset's folder."""
        folder = self.entry.get("data_dir") or ""
        if not isinstance(pattern, str) or not _is_name(folder):
            raise self._error("has a path that is not text")
        path = posixpath.normpath(posixpath.join(str(folder), pattern))
        if "://" in pattern or path.partition("/")[0] in ("", ".."):
            raise self._error(f"has the path {pattern or folder!r:.200}, outside the folder")
        if any("**" in name and name != "**" for name in path.split("/")):
            raise self._error(f"has the path {pattern!r:.200}, where ** is only part of a name")
        return path

    def _listed(self, split: str, listed: list[Any]) -> Split:
        patterns = [self._inside(pattern) for pattern in listed]
        matches = {pattern: self.tree.glob(pattern) for pattern in patterns}
        paths = data_files([path for pattern in patterns for path in matches[pattern]])
        unmatched = [pattern for pattern in patterns if not matches[pattern]]
        problem = (
            f"No data file in {self.tree.folder} matches {unmatched or patterns!r:.500}, which "
            f"its card lists for the split {split!r} of {self.name!r}. Download the files."
        )
        # Where the card counts the rows, that will show whether a file is missing or old.
        is_counted = self._rows(split) is not None
        if not paths or not all(is_counted and has_wildcards(own) for own in unmatched):
            raise FileNotFoundError(problem)
        # A configuration may well list only some shards, as a sample.
        globs = [pattern.replace("**/", "*") for pattern in patterns if has_wildcards(pattern)]
        check_shards(
            self.tree.folder,
            paths,
            lambda path: any(fnmatch.fnmatchcase(path, pattern) for pattern in globs),
        )
        if globs and not is_counted:
            check_one_upload(self.tree.folder, paths)
        return Split(self.tree.locate(paths))

    def _rows(self, split: str) -> int | None:
        sizes = (own for own in _dicts(self.info.get("splits")) if own.get("name") == split)
        rows = next(sizes, {}).get("num_examples")
        return rows if isinstance(rows, int) else None

    def _described(self, split: str, find: Callable[[], Split]) -> Split:
        columns = self.entry.get("columns")
        return dataclasses.replace(
            find(),
            rows=self._rows(split),
            columns=columns and [str(name) for name in _as_list(columns) if _is_name(name)],
        )


def card_layout(tree: Tree) -> Layout | None:
    card = _read_card(tree)
    # Old cards have a list of bare names here, which says nothing about files.
    entries = _dicts(card.get("configs"))
    if not entries:
        return None
    if not all(_is_name(entry.get("config_name")) for entry in entries):
        raise _card_error(tree.folder, "lists a configuration with no config_name")
    infos = {
        str(name): info
        for info in _dicts(card.get("dataset_info"))
        if _is_name(name := info.get("config_name", DEFAULT_CONFIG))
    }
    by_name = {str(entry["config_name"]): entry for entry in entries}
    defaults = [
        name
        for name, entry in by_name.items()
        if len(by_name) == 1 or name == DEFAULT_CONFIG or entry.get("default")
    ] or [name for name in infos if len(infos) == 1 and name in by_name]
    configs = {
        name: _CardConfig(tree, name, entry, infos.get(name, {})) for name, entry in by_name.items()
    }
    return Layout(configs, configs[defaults[0]] if len(defaults) == 1 else None)
