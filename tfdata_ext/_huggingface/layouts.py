"""Finds the configurations and splits of a folder that was saved, cached or downloaded."""

import functools

from tfdata_ext._huggingface.caches import cache_layout, current_snapshot
from tfdata_ext._huggingface.card import card_layout
from tfdata_ext._huggingface.named_files import named_layout
from tfdata_ext._huggingface.picked_files import picked_layout
from tfdata_ext._huggingface.splits import DEFAULT_CONFIG, Config, Layout, Split
from tfdata_ext._huggingface.tree import Tree
from tfdata_ext._storage.folders import read_json, saved_splits
from tfdata_ext._storage.location import Location

# The log of such a table tells which files count, and their names do not.
_TABLE_LOGS = ("_delta_log", ".hoodie", "_spark_metadata")


def _single_layout(split: Split, name: str | None = None) -> Layout:
    config = Config({name: lambda: split} if name else {}, lambda: split)
    return Layout.of({DEFAULT_CONFIG: lambda: config})


def _saved_layout(folder: Location) -> Layout | None:
    if (splits := saved_splits(folder)) is not None:
        finders = {own: functools.partial(Split, [folder / own], folder / own) for own in splits}
        layout = Layout.of({DEFAULT_CONFIG: lambda: Config(finders)})
        described = folder / next(iter(splits), "")
    elif state := read_json(folder / "state.json"):
        layout, described = _single_layout(Split([folder], folder), state.get("_split")), folder
    else:
        return None
    name = read_json(described / "dataset_info.json").get("config_name") or DEFAULT_CONFIG
    config = layout.configs[DEFAULT_CONFIG]
    return Layout({name: config, DEFAULT_CONFIG: config}, config)


def _has_log(tree: Tree) -> bool:
    is_iceberg = bool(tree.glob("metadata/*.metadata.json"))
    return is_iceberg or any(name in tree.folders for name in _TABLE_LOGS)


def find_layout(source: Location) -> Layout:
    if not source.is_folder():
        return picked_layout([source])
    tree = current_snapshot(Tree(source))
    if layout := _saved_layout(tree.folder):
        return layout
    if _has_log(tree):
        return _single_layout(Split([source], source))
    return card_layout(tree) or cache_layout(tree) or named_layout(tree)
