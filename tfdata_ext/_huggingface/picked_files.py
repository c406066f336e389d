"""Files that the user picked by a path, a glob or a list, which are read as they are."""

import fnmatch
import functools
import itertools

from tfdata_ext._base.errors import warn
from tfdata_ext._huggingface import split_names
from tfdata_ext._huggingface.shards import missing_shards
from tfdata_ext._huggingface.splits import (
    DEFAULT_CONFIG,
    Config,
    Layout,
    Split,
    check_split,
    some_of,
)
from tfdata_ext._huggingface.tree import name_of
from tfdata_ext._storage.folders import table_entries
from tfdata_ext._storage.listing import find_files
from tfdata_ext._storage.location import Location


def picked_layout(picked: list[Location]) -> Layout:
    found = [file.location for file in find_files("source", picked, table_entries)]
    # The folders that all files are in say nothing about any of them.
    levels = zip(*(file.names[:-1] for file in found), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    files = {"/".join(file.names[shared:]): file for file in found}
    splits = split_names.by_convention(list(files))

    def check_gaps(paths: list[str]) -> None:
        names = map(name_of, missing_shards(paths))
        if missing := [n for n in names if any(fnmatch.fnmatchcase(n, own.name) for own in picked)]:
            raise FileNotFoundError(
                f"{some_of(picked)} lacks the shards {some_of(missing)}. Download them again, or "
                "pass a list of the files that you have."
            )

    def everything() -> Split:
        check_gaps(list(files))
        if len(splits) > 1:
            # One glob may take in more than was meant. A list names each part on purpose.
            if len(picked) == 1:
                check_split(None, splits)
            warn(
                f"By their names, the files of {some_of(picked)} are of the splits "
                f"{list(splits)}, which are read together. Pass split= to read one."
            )
        return Split(picked)

    def one_split(name: str) -> Split:
        check_gaps(splits[name])
        return Split([files[path] for path in splits[name]])

    config = Config({name: functools.partial(one_split, name) for name in splits}, everything)
    return Layout.of({DEFAULT_CONFIG: lambda: config})
