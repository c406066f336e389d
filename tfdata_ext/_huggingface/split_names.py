"""Sorts files into splits by their paths alone."""

import collections
import re
from collections.abc import Iterable

from tfdata_ext._huggingface.tree import name_of

Paths = dict[str, list[str]]

_KEYWORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "dev", "val"),
    "test": ("test", "testing", "eval", "evaluation"),
}
_BREAK = "[-._ 0-9]"
# `datasets` takes the files of one form after those of the form before.
_FOLDER_FORMS = ("{0}", "{0}{1}.*", ".*{1}{0}", ".*{1}{0}{1}.*")
_FILE_FORMS = ("{0}{1}.*", ".*{1}{0}{1}.*")
_SHARD = re.compile(r"(.+)-[0-9]{5}-of-[0-9]{5}.*\..*")
# As on a dataset's branch refs/convert/parquet: [CONFIG/][partial-]SPLIT[-partN]/0000.parquet.
_CONVERTED = re.compile(
    r"(?:(?P<config>[^/]+)/)?(?P<partial>partial-)?(?P<split>[\w.]+)(?:-part[0-9]+)?"
    r"/(?P<number>[0-9]{4})\.parquet"
)


def _by_forms(paths: list[str], forms: tuple[str, ...], names: slice) -> Paths:
    splits: Paths = {}
    for split, keywords in _KEYWORDS.items():
        found = []
        for keyword in keywords:
            likely = [path for path in paths if keyword in path]
            for form in forms:
                matches = re.compile(form.format(keyword, _BREAK), re.DOTALL).fullmatch
                found += [path for path in likely if any(map(matches, path.split("/")[names]))]
        if found:
            splits[split] = list(dict.fromkeys(found))
    return splits


def is_split_folder(name: str) -> bool:
    return bool(_by_forms([name], _FOLDER_FORMS, slice(None)))


def by_shard_names(paths: Iterable[str]) -> Paths:
    splits = collections.defaultdict(list)
    for path in paths:
        if match := _SHARD.fullmatch(name_of(path)):
            splits[match[1]].append(path)
    return dict(splits)


def by_convention(paths: list[str]) -> Paths:
    """As `load_dataset` sorts them. Empty where it would call all of them "train"."""
    return (
        by_shard_names(path for path in paths if path.rpartition("/")[0] == "data")
        or _by_forms(paths, _FOLDER_FORMS, slice(None, -1))
        or _by_forms(paths, _FILE_FORMS, slice(-1, None))
    )


def converted(paths: list[str]) -> list[re.Match]:
    """Each path's parts, if the Hub's conversion to Parquet laid out all of them."""
    matches = [match for path in paths if (match := _CONVERTED.fullmatch(path))]
    names = {match["split"] for match in matches}
    return matches if len(matches) == len(paths) and any(map(is_split_folder, names)) else []


def by_converted_folders(matches: list[re.Match]) -> Paths:
    splits = collections.defaultdict(list)
    for match in matches:
        splits[(match["partial"] or "") + match["split"]].append(match[0])
    return {name.removeprefix("partial-"): paths for name, paths in splits.items()} | splits
