"""Which of a repository's files are its data, going by their extensions."""

import collections

from tfdata_ext._huggingface.tree import may_be_data, name_of

# Files of other formats count too, so that a split made of them is refused and not overlooked.
# Of two kinds with as many files, the earlier wins.
_KINDS = {
    "parquet": "parquet geoparquet gpq parq pq",
    "arrow": "arrow arrows feather ipc",
    "rows": "jsonl ndjson csv tsv",
    "json": "json",
    "text": "txt xml conll conllu",
    "archive": "tar zip h5 hdf5 lance vortex",
    "media": "jpg jpeg png gif bmp webp tif tiff wav mp3 flac ogg opus mp4 mkv avi mov pdf",
}
_KIND_OF = {extension: kind for kind, own in _KINDS.items() for extension in own.split()}
_READABLE = ("parquet", "arrow")


def _kind(path: str) -> str | None:
    extensions = name_of(path).lower().split(".")[1:]
    return next((_KIND_OF[own] for own in reversed(extensions) if own in _KIND_OF), None)


def is_readable(path: str) -> bool:
    return _kind(path) in _READABLE


def is_foreign(path: str) -> bool:
    """Whether ArrowDataset would refuse a folder with this file. It skips such as _log.json."""
    is_skipped = any(name.startswith("_") and "=" not in name for name in path.split("/"))
    return not is_skipped and (not may_be_data(path) or _kind(path) not in (None, *_READABLE))


def holds_rows(path: str) -> bool:
    return _kind(path) in (*_READABLE, "rows")


def data_files(paths: list[str]) -> list[str]:
    """Those with a known extension. With none to go by, a file's bytes will tell."""
    paths = list(filter(may_be_data, paths))
    return list(filter(_kind, paths)) or [own for own in paths if not name_of(own).startswith("_")]


def of_commonest_kind(paths: list[str]) -> list[str]:
    counts = collections.Counter(map(_kind, paths))
    commonest = max([*_KINDS, None], key=counts.__getitem__)
    return [path for path in paths if _kind(path) == commonest]
