"""Counts the lines of files, to shard them and to check that parallel ones line up."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._storage.side_by_side import side_by_side
from tfdata_ext._text.files import TextFile

NEWLINE_ADVICE = (
    'Pass newline="\\n" to end lines at LF and CRLF only, or newline="" if CR ends one.'
)


@dataclasses.dataclass(frozen=True)
class LineCount:
    file: TextFile
    lines: int
    line_feeds: int
    lone_crs: int
    first_lone_cr: int  # The number of the line that it ends.

    @property
    def has_stray_cr(self) -> bool:
        """A file that has no LF at all ends its lines with CR on purpose."""
        return self.lone_crs > 0 and self.line_feeds > 0


def count_lines(file: TextFile, encoding: str, newline: str | None) -> LineCount:
    inputs = [file.location.for_kernel, file.compression, encoding]
    counts = interruptible.run_op("Ext>CountLineEndings", inputs, 4, newline=newline or "")
    return LineCount(file, *map(int, counts))


def first_shards(
    files: Sequence[TextFile], encoding: str, newline: str | None, shard_count: int
) -> tuple[int, ...]:
    """The shard that owns each file's first line, where lines are dealt through all files."""

    def lines(file: TextFile) -> int:
        try:
            return count_lines(file, encoding, newline).lines
        except tf.errors.DataLossError:
            return 0  # So it is for every shard, and reading reports the damage.

    counts = side_by_side(lines, files[:-1], threads=len(os.sched_getaffinity(0)))
    return tuple(start % shard_count for start in itertools.accumulate(counts, initial=0))


def refuse_stray_crs(counts: Iterable[LineCount], harm: str) -> None:
    if strays := [count for count in counts if count.has_stray_cr]:
        first, total = strays[0], sum(count.lone_crs for count in strays)
        raise ValueError(
            f"{first.file.location} ends lines with LF, but line {first.first_lone_cr} is cut at a "
            f"stray CR ({total} in all), so {harm}. {NEWLINE_ADVICE}"
        )


def _unequal(sizes: Sequence[str]) -> ValueError:
    return ValueError(
        f"Parallel text needs as many lines on every side, but {', and '.join(sizes)}. Look for a "
        "missing line, a blank one at the end, or a stray line break (CR is one, unless "
        'newline="\\n").'
    )


def check_parallel(
    sides: Mapping[Any, Sequence[TextFile]], encoding: str, newline: str | None
) -> bool:
    """Refuses unequal sides, and says whether their files pair off one to one.

    It reads all the text, because one missing line would spoil every pair after it for a whole
    epoch before an iterator could notice.
    """
    damage: list[Exception] = []
    counted: dict[TextFile, LineCount] = {}
    for file in (file for files in sides.values() for file in files):
        try:
            counted[file] = count_lines(file, encoding, newline)
        except tf.errors.DataLossError as error:
            damage.append(error)
    if newline is None:
        refuse_stray_crs(counted.values(), "the pairing of later lines is in doubt")
    counts = [
        [counted[file].lines if file in counted else None for file in files]
        for files in sides.values()
    ]
    paired = len({len(side) for side in counts}) == 1
    uneven = [i for i, row in enumerate(zip(*counts, strict=False)) if len(set(row) - {None}) > 1]
    # With one count unknown, equal totals prove the pairing, and iteration reports the damage.
    if paired and (len(damage) > 1 or (damage and uneven)):
        raise damage[0]
    if paired and not uneven:
        return True
    totals = [None if None in side else sum(filter(None, side)) for side in counts]
    if paired and len(set(totals)) > 1:
        first = uneven[0]
        raise _unequal(
            [
                f"{files[first].location} has {side[first]}"
                for files, side in zip(sides.values(), counts, strict=True)
            ]
        )
    if len(set(totals) - {None}) > 1:
        raise _unequal(
            [
                f"{key!r} has {total} in {files[0].location}"
                + (f" and {len(files) - 1} more" if len(files) > 1 else "")
                for (key, files), total in zip(sides.items(), totals, strict=True)
                if total is not None
            ]
        )
    return False
