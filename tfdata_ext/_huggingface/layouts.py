"""Finds the configurations and splits of a folder that was saved, cached or downloaded."""

import fnmatch
import functools

from tfdata_ext._base.errors import warn
from tfdata_ext._huggingface.caches import cache_layout, current_snapshot
from tfdata_ext._huggingface.card import card_layout
from tfdata_ext._huggingface.named_files import named_layout
from tfdata_ext._huggingface.shards import missing_shards
from tfdata_ext._huggingface.splits import DEFAULT_CONFIG, Config, Layout, Split, some_of
from tfdata_ext._huggingface.tree import Tree
from tfdata_ext._storage.folders import read_json, saved_splits
from tfdata_ext._storage.listing import find_files
from tfdata_ext._storage.location import Location

# The log of such a table tells which files count, and their names do not.
_TABLE_LOGS = ("_delta_log", ".hoodie", "_spark_metadata")


def single_layout(split: Split, name: str | None = None) -> Layout:
    config = Config({name: lambda: split} if name else {}, lambda: split)
    return Layout.of({DEFAULT_CONFIG: lambda: config})


def _saved_layout(folder: Location) -> Layout | None:
    if (splits := saved_splits(folder)) is not None:
        finders = {own: functools.partial(Split, [folder / own], folder / own) for own in splits}
        layout = Layout.of({DEFAULT_CONFIG: lambda: Config(finders)})
        described = folder / next(iter(splits), "")
    elif state := read_json(folder / "state.json"):
        layout, described = single_layout(Split([folder], folder), state.get("_split")), folder
    else:
        return None
    name = read_json(described / "dataset_info.json").get("config_name") or DEFAULT_CONFIG
    config = layout.configs[DEFAULT_CONFIG]
    return Layout({name: config, DEFAULT_CONFIG: config}, config)


def _matched_files(pattern: Location) -> Layout:
    """A file or a glob is read as it is, since that is how people pick shards."""
    paths = ["/".join(file.location.names) for file in find_files("source", pattern)]
    names = (path.rpartition("/")[2] for path in missing_shards(paths))
    if missing := [name for name in names if fnmatch.fnmatchcase(name, pattern.name)]:
        warn(f"{pattern} is missing the shards {some_of(missing)}. Download or write them again.")
    return single_layout(Split([pattern]))


def _has_log(tree: Tree) -> bool:
    is_iceberg = bool(tree.glob("metadata/*.metadata.json"))
    return is_iceberg or any(name in tree.folders for name in _TABLE_LOGS)


def find_layout(source: Location) -> Layout:
    if not source.is_folder():
        return _matched_files(source)
    tree = current_snapshot(Tree(source))
    if layout := _saved_layout(tree.folder):
        return layout
    if _has_log(tree):
        return single_layout(Split([source], source))
    return card_layout(tree) or cache_layout(tree) or named_layout(tree)
