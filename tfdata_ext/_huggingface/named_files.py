"""The splits and configurations of a folder that has only the names of its files to tell them."""

import functools
import re

from tfdata_ext._base.errors import warn
from tfdata_ext._huggingface import file_kinds, split_names
from tfdata_ext._huggingface.shards import check_one_upload, check_shards
from tfdata_ext._huggingface.splits import DEFAULT_CONFIG, Config, Layout, Split, some_of
from tfdata_ext._huggingface.tree import Tree, name_of


class _NamedFiles:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._paths = paths = file_kinds.data_files(tree.paths)
        self._conventional = split_names.by_convention(paths)
        self._converted = split_names.converted(paths)
        self._shards = split_names.by_shard_names(
            path for path in paths if "/" not in path
        ) | split_names.by_shard_names(path for path in paths if path.rpartition("/")[0] == "data")
        self._splits = self._sorted_into_splits()

    def _sorted_into_splits(self) -> split_names.Paths:
        """A name that files spell out wins over one that a keyword in it suggests."""
        spelled = self._shards
        if self._converted and len({match["config"] for match in self._converted}) == 1:
            spelled = split_names.by_converted_folders(self._converted)
        if not self._conventional:
            return spelled if len(spelled) > 1 else {"train": self._paths} | spelled
        splits = self._conventional | spelled
        taken = {path for paths in splits.values() for path in paths}
        others = split_names.by_shard_names(path for path in self._paths if path not in taken)
        return others | splits

    def config(self) -> Config:
        splits = {name: functools.partial(self._split, name) for name in sorted(self._splits)}
        is_single = len({frozenset(paths) for paths in self._splits.values()}) == 1
        return Config(splits, self._everything if is_single and not self._shards else None)

    def layout(self) -> Layout:
        names = {match["config"] for match in self._converted}
        is_several = len(names) > 1 and None not in names
        configs = {
            name_of(path): functools.partial(named_config, below)
            for path in (sorted(names) if is_several else self._config_folders(self._paths))
            if (below := self._tree.below(path))
        }
        if is_several:
            return Layout(configs)
        # Without a card `load_dataset` has one configuration, which is every folder's files.
        return Layout({DEFAULT_CONFIG: self.config, **configs}, self.config)

    def _config_folders(self, paths: list[str]) -> list[str]:
        """The folders of these paths that could be configurations, such as en or data/en."""
        folders = set()
        for path in paths:
            top = "data/" if path.startswith("data/") else ""
            name, slash, _ = path.removeprefix(top).partition("/")
            if slash and "=" not in name:
                folders.add((top, name))
        return sorted(top + name for top, name in folders if not split_names.is_split_folder(name))

    def _everything(self) -> Split:
        paths = self._paths
        is_plain = not any(map(file_kinds.is_foreign, self._tree.paths))
        if not is_plain:
            paths = file_kinds.of_commonest_kind(paths)
        name, own = next(iter(self._splits.items()))
        if others := sorted(set(paths) - set(own)):
            raise ValueError(
                f"{self._tree.folder} holds {some_of(others)} beside the split {name!r}. Pass "
                f"split={name!r} to leave them out, or read the whole folder by ArrowDataset."
            )
        self._check_whole(paths, None)
        # A partition is a column, by which a filter can still tell the splits apart.
        self._check_not_mixed([re.sub("[^/]*=[^/]*/", "", path) for path in own])
        self._warn_of_folders(own)
        # A plain folder is read as ArrowDataset reads it, with its partitions.
        files = [self._tree.folder] if is_plain or not paths else self._tree.locate(paths)
        return Split(files, self._tree.folder)

    def _split(self, name: str) -> Split:
        folder = self._tree.folder
        paths = file_kinds.of_commonest_kind(self._splits[name])
        self._check_whole(paths, name)
        chosen = set(paths)
        if more := sorted(set(self._conventional.get(name, ())) - set(self._splits[name])):
            warn(
                f"The split {name!r} of {folder} is the files of exactly that name. "
                f"datasets.load_dataset would add {some_of(more)}: pass a list of files for that."
            )
        for other, own in self._conventional.items():
            if name in self._conventional and other != name and (both := chosen.intersection(own)):
                raise ValueError(
                    f"By their names, {some_of(sorted(both))} in {folder} belong to both {name!r} "
                    f"and {other!r}. Rename them, list the splits in a README.md, or pass a list "
                    "of files."
                )
        self._check_not_mixed(paths)
        self._warn_of_folders(paths)
        self._warn_of_unread(
            chosen.union(*(own for key, own in self._splits.items() if key != name))
        )
        return Split(self._tree.locate(paths) or [folder], folder)

    def _warn_of_unread(self, taken: set[str]) -> None:
        if left := [own for own in self._paths if own not in taken and file_kinds.holds_rows(own)]:
            warn(
                f"{some_of(left)} in {self._tree.folder} are in no split, and are not read. Pass "
                "their folder as config=, or pass a list of files."
            )

    def _warn_of_folders(self, paths: list[str]) -> None:
        folder = self._tree.folder
        if self._conventional and len(folders := self._config_folders(paths)) > 1:
            warn(
                f"The folders {some_of(folders)} of {folder} are read together, as "
                "datasets.load_dataset reads them. Pass one's name as config= to read it alone."
            )

    def _check_not_mixed(self, paths: list[str]) -> None:
        """For the names that `load_dataset` overlooks, such as Test.parquet and split=test."""
        loosely = split_names.by_convention([path.lower().replace("=", "/") for path in paths])
        if not self._conventional and len(loosely) > 1:
            raise ValueError(
                f"The files of {self._tree.folder} seem to hold the splits {list(loosely)}, which "
                "would be read together. Pass one split's files or folder."
            )

    def _check_whole(self, paths: list[str], name: str | None) -> None:
        folder = self._tree.folder
        check_shards(folder, paths)
        check_one_upload(folder, paths)
        matches = split_names.converted(paths)
        for match in matches:
            if match["partial"] and name != (partial := match["partial"] + match["split"]):
                raise ValueError(
                    f"{folder} holds a partial conversion of this split, which is only its first "
                    f"rows. Pass split={partial!r} for those, or download the main branch."
                )
        if matches and max(int(match["number"]) for match in matches) >= len(matches):
            raise FileNotFoundError(
                f"The numbers of {some_of(paths)} in {folder} have gaps. Download the rest, or "
                "pass a list of the files that you have."
            )


def named_config(tree: Tree) -> Config:
    return _NamedFiles(tree).config()


def named_layout(tree: Tree) -> Layout:
    return _NamedFiles(tree).layout()
