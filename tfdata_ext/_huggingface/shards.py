"""Tells from names such as train-00001-of-00003.parquet that a split is not whole."""

import collections
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator

from tfdata_ext._huggingface.splits import some_of
from tfdata_ext._storage.location import Location

_SHARD = re.compile(r"(.*/)?([^/]*?)(?<![0-9])([0-9]{1,6})([-_]of[-_])([0-9]{1,6})(?![0-9])([^/]*)")


@dataclasses.dataclass(frozen=True)
class _Shard:
    path: str
    folder: str
    stem: str
    digits: str
    joint: str
    total: str
    ending: str

    def renumbered(self, number: int) -> str:
        digits = str(number).zfill(len(self.digits))
        return f"{self.folder}{self.stem}{digits}{self.joint}{self.total}{self.ending}"


def _shards(paths: Iterable[str]) -> list[_Shard]:
    matches = (_SHARD.fullmatch(path) for path in dict.fromkeys(paths))
    shards = (_Shard(match[0], *match.groups("")) for match in matches if match)
    return [shard for shard in shards if int(shard.digits) <= int(shard.total)]


def _grouped(shards: list[_Shard], key: Callable[[_Shard], object]) -> Iterable[list[_Shard]]:
    groups = collections.defaultdict(list)
    for shard in shards:
        groups[key(shard)].append(shard)
    return groups.values()


def _repeats_a_number(shards: list[_Shard]) -> bool:
    return len({shard.digits for shard in shards}) < len(shards)


def _sets(shards: list[_Shard]) -> Iterator[list[_Shard]]:
    for alike in _grouped(shards, lambda shard: (shard.stem, shard.total)):
        # The Hub limits the files in a folder, so one large set may be spread over several.
        is_spread = not _repeats_a_number(alike)
        yield from [alike] if is_spread else _grouped(alike, lambda shard: shard.folder)


def missing_shards(paths: Iterable[str]) -> list[str]:
    """The paths that absent shards would have, but for any hash in their names."""
    missing: list[str] = []
    for shards in _sets(_shards(paths)):
        numbers, total = {int(shard.digits) for shard in shards}, int(shards[0].total)
        # Some writers count from 1, and some give the last number in place of the total.
        first = int(total in numbers and 0 not in numbers)
        absent = (number for number in range(first, first + total) if number not in numbers)
        missing += map(shards[0].renumbered, absent)
    return missing


def check_shards(
    folder: Location, paths: list[str], is_wanted: Callable[[str], bool] = lambda path: True
) -> None:
    if missing := list(filter(is_wanted, missing_shards(paths))):
        raise FileNotFoundError(
            f"{folder} is missing the shards {some_of(missing)}. Download or write them again, "
            "or pass a list of the files that you have."
        )


def check_one_upload(folder: Location, paths: list[str]) -> None:
    for shards in _grouped(_shards(paths), lambda shard: (shard.folder, shard.stem)):
        if _repeats_a_number(shards):
            raise ValueError(
                f"{folder} has several sets of shards of one name: "
                f"{some_of(shard.path for shard in shards)}. If one set is old, its rows would "
                "come twice: delete it. To read them all, pass a list of the files."
            )
