"""The Hub's cache of downloads, and the cache of Arrow files that `load_dataset` fills."""

import collections
import dataclasses
import functools
import re
from typing import Any

from tfdata_ext._huggingface.file_kinds import is_readable
from tfdata_ext._huggingface.shards import check_shards
from tfdata_ext._huggingface.splits import DEFAULT_CONFIG, Config, Layout, Split, some_of
from tfdata_ext._huggingface.tree import Tree, name_of
from tfdata_ext._storage.folders import read_json

# Files from `map` and `filter` lie beside these, with names such as cache-0a1b.arrow.
_BUILT_FILE = re.compile(r".+?-([\w.]+?)(-[0-9]{5}-of-[0-9]{5})?\.(arrow|parquet)")


def _one_of(tree: Tree, what: str, paths: list[str]) -> ValueError:
    return ValueError(
        f"{tree.folder} holds several {what}: {some_of(sorted(paths), 20)}. Pass the folder of one."
    )


def current_snapshot(tree: Tree) -> Tree:
    """In the Hub's cache, the revision that `main` names. Any other folder stands for itself."""
    if repositories := [name for name in tree.folders if name.startswith("datasets--")]:
        if len(repositories) > 1:
            raise _one_of(tree, "datasets", repositories)
        tree = tree.folders[repositories[0]]
    snapshots = tree.folders.get("snapshots", tree)
    revisions = [name for name in snapshots.folders if re.fullmatch("[0-9a-f]{40}", name)]
    is_cache = "snapshots" in tree.folders and {"blobs", "refs"} & tree.folders.keys()
    if is_cache:
        revisions = list(snapshots.folders)
    elif snapshots.folder.name != "snapshots":
        return tree
    refs = tree.folders.get("refs")
    main = refs.files["main"].read().decode().strip() if refs and "main" in refs.files else None
    if main in revisions:
        return snapshots.folders[main]
    if len(revisions) > 1:
        raise _one_of(snapshots, "revisions", revisions)
    return snapshots.folders[revisions[0]] if revisions else tree


@dataclasses.dataclass(frozen=True)
class _Build:
    """The folder DATASET/CONFIG/VERSION/HASH, which one call of `load_dataset` wrote."""

    path: str
    tree: Tree
    info: dict[str, Any]

    @functools.cached_property
    def files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {split: [] for split in self.info.get("splits") or ()}
        for name in sorted(self.tree.files):
            if (match := _BUILT_FILE.fullmatch(name)) and match[1] in files:
                files[match[1]].append(name)
        return files

    def split(self, name: str) -> Split:
        folder = self.tree.folder
        if not self.files[name]:
            raise FileNotFoundError(
                f"{folder} has no file of the split {name!r}. Call datasets.load_dataset again, "
                'with download_mode="force_redownload".'
            )
        check_shards(folder, self.files[name])
        rows = self.info["splits"][name].get("num_examples")
        return Split(self.tree.locate(self.files[name]), folder, rows)


def _builds(tree: Tree) -> list[_Build]:
    builds = []
    for path in tree.paths:
        folder, _, name = path.rpartition("/")
        if name == "dataset_info.json" and (below := tree.below(folder)):
            info = read_json(below.files[name])
            if info.get("builder_name") and isinstance(info.get("splits"), dict):
                builds.append(_Build(folder, below, info))
    return [build for build in builds if any(build.files.values())]


def _built_config(tree: Tree, builds: list[_Build]) -> Config:
    if len(builds) > 1:
        raise _one_of(tree, "versions of this configuration", [build.path for build in builds])
    splits = {name: functools.partial(builds[0].split, name) for name in builds[0].files}
    return Config.of(splits)


def cache_layout(tree: Tree) -> Layout | None:
    """For the cache of `load_dataset`, or any folder on the way down to its files."""
    builds = _builds(tree)
    folders = {build.path for build in builds}
    if not builds or any(
        is_readable(path)
        and not path.startswith("downloads/")
        and path.removesuffix(name_of(path)).rstrip("/") not in folders
        for path in tree.paths
    ):
        return None
    if len(datasets := {"/".join(build.path.split("/")[:-3]) for build in builds}) > 1:
        raise _one_of(tree, "datasets", list(datasets))
    by_config = collections.defaultdict(list)
    for build in builds:
        by_config[build.info.get("config_name") or DEFAULT_CONFIG].append(build)
    return Layout.of(
        {name: functools.partial(_built_config, tree, own) for name, own in by_config.items()}
    )
