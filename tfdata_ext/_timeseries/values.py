"""Makes the columns that the kernel cuts from: a value for each row of the timeline."""

import dataclasses
import enum
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns.leaves import Leaf, Output, Scaling
from tfdata_ext._columns.selectors.calendar import CalendarLeaf
from tfdata_ext._columns.selectors.observed import ObservedLeaf
from tfdata_ext._columns.selectors.scale import PerWindowLeaf
from tfdata_ext._tables.items import load
from tfdata_ext._tables.relations import RelatedLeaf
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import open_table
from tfdata_ext._timeseries import buffers
from tfdata_ext._timeseries.calendars import calendar_values, check_has_calendar
from tfdata_ext._timeseries.nulls import NullRules, with_stand_in
from tfdata_ext._timeseries.planner import LoadedColumn, Plan
from tfdata_ext._timeseries.stored import convert, derive, load_sorted
from tfdata_ext._timeseries.timeline import Timeline

_MAX_COLUMN_BYTES = 8 << 30  # As kMaxTensorBytes in the kernels.


class _Origin(enum.Enum):
    """Where a leaf's values come from."""

    # The table, and in an added row null, or the last stored row.
    STORED = enum.auto()
    REPEATED = enum.auto()
    TIME = enum.auto()
    OBSERVED = enum.auto()
    KERNEL = enum.auto()
    # Other leaves, each with an origin of its own.
    OPERANDS = enum.auto()
    # Another table, by each row's series and time.
    LOOKED_UP = enum.auto()


@dataclasses.dataclass
class _Part:
    """The leaves of a column that have one origin, and their places in its rows."""

    origin: _Origin
    places: list[int]
    output: Output


def _narrowed(values: np.ndarray) -> np.ndarray:
    """As float32 if that loses nothing, which halves what the kernel reads."""
    narrow = buffers.empty(values.shape, np.float32)
    with np.errstate(over="ignore"):
        narrow[...] = values
    return narrow if np.all((narrow == values) | np.isnan(narrow)) else values


def _null_row(output: Output) -> np.ndarray:
    return convert(output.map_leaves(with_stand_in), pa.nulls(1))


def _of_times(leaf: Leaf, timeline: Timeline, values: np.ndarray) -> np.ndarray:
    times = timeline.series.times
    if isinstance(leaf, CalendarLeaf):
        clocks = times.clocks(values, leaf.tz) if leaf.tz else timeline.clocks(values)
        return calendar_values(leaf, times, clocks)
    return convert(Output((leaf,)), times.as_stored(values))


def _operands_of(column: LoadedColumn, leaf: Leaf) -> LoadedColumn:
    return LoadedColumn(Output(leaf.operands, is_stack=True), column.repeats)


class _Loader:
    def __init__(self, timeline: Timeline, nulls: NullRules, columns: list[LoadedColumn]) -> None:
        self._timeline, self._series, self._nulls = timeline, timeline.series, nulls
        operands = [
            _operands_of(column, leaf)
            for column in columns
            for leaf in column.output.leaves
            if leaf.operands
        ]
        self._parts = {column: self._parts_of(column) for column in (*columns, *operands)}
        self._reads = {column: self._reads_of(column) for column in columns}
        self._stored = load_sorted(self._series, (o for own in self._reads.values() for o in own))

    def _origin(self, leaf: Leaf, repeats: bool) -> _Origin:
        if isinstance(leaf, PerWindowLeaf):
            return _Origin.KERNEL
        if leaf.operands:
            return _Origin.OPERANDS
        if isinstance(leaf, ObservedLeaf):
            return _Origin.OBSERVED
        if isinstance(leaf, CalendarLeaf):
            check_has_calendar(leaf, self._series.times)
            return _Origin.TIME
        if not self._timeline.adds_rows:
            return _Origin.STORED
        is_measured = self._series.measures(leaf)
        if not is_measured and (self._series.time,) in leaf.own_paths:
            return _Origin.LOOKED_UP if isinstance(leaf, RelatedLeaf) else _Origin.TIME
        return _Origin.STORED if is_measured and not repeats else _Origin.REPEATED

    def _parts_of(self, column: LoadedColumn) -> list[_Part]:
        output, places = column.output, dict[_Origin, list[int]]()
        row = output.spec([])
        size = self._timeline.size * row.shape.num_elements() * row.dtype.size
        if self._timeline.adds_rows and size > _MAX_COLUMN_BYTES:
            raise ValueError(
                f'With the rows that freq adds, "{output.leaves[0].label}" would take '
                f"{size >> 30} GiB, over the limit of {_MAX_COLUMN_BYTES >> 30} GiB for a tensor. "
                "Read fewer series, by filter."
            )
        for place, leaf in enumerate(output.leaves):
            places.setdefault(self._origin(leaf, column.repeats), []).append(place)
        return [
            _Part(origin, own, Output(tuple(output.leaves[i] for i in own), output.is_stack))
            for origin, own in places.items()
        ]

    def _reads_of(self, column: LoadedColumn) -> list[Output]:
        reads: list[Output] = []
        for part in self._parts[column]:
            for leaf in part.output.leaves if part.origin is _Origin.OPERANDS else ():
                reads += self._reads_of(_operands_of(column, leaf))
            if part.origin not in (_Origin.STORED, _Origin.REPEATED):
                continue
            if self._nulls.concern(part.output):
                reads += map(part.output.map_leaves, (with_stand_in, Leaf.null_marks))
            else:
                reads.append(part.output)
        return reads

    def _placed(self, output: Output, origin: _Origin) -> np.ndarray:
        """A new array with a value for each row of the timeline."""
        if not self._timeline.adds_rows:
            return self._stored[output].numpy()
        if origin is _Origin.LOOKED_UP:
            timeline = self._timeline
            numbers = np.repeat(np.arange(len(timeline.starts)), timeline.stops - timeline.starts)
            keys = open_table(timeline.key_table(numbers, np.arange(timeline.size)))
            return load(keys, output, Rows(range(timeline.size))).numpy()
        values = np.asarray(self._stored[output])
        if origin is _Origin.REPEATED:
            return self._timeline.repeat(values)
        return self._timeline.spread(values, _null_row(output))

    def _stored_values(self, column: LoadedColumn, part: _Part) -> np.ndarray:
        if not self._nulls.concern(part.output):
            return self._placed(part.output, part.origin)
        values = self._placed(part.output.map_leaves(with_stand_in), part.origin)
        is_null = self._placed(part.output.map_leaves(Leaf.null_marks), part.origin)
        self._nulls.apply(column, part.output, values, is_null, part.origin is _Origin.REPEATED)
        return values

    def _added_rows(self, column: LoadedColumn, count: int, times: Any = None) -> np.ndarray:
        """`[count, places]`, as rows that `freq` adds at these times are before the null rules."""
        leaves = column.output.leaves
        rows = buffers.empty((count, len(leaves)), leaves[0].dtype.as_numpy_dtype)
        rows[...] = 0
        for part in self._parts[column]:
            if part.origin is _Origin.STORED and self._timeline.adds_rows:
                rows[:, part.places] = _null_row(part.output)
            elif part.origin is _Origin.TIME:
                for place, leaf in zip(part.places, part.output.leaves, strict=True):
                    rows[:, place] = _of_times(leaf, self._timeline, times)
        return rows

    def _values(self, column: LoadedColumn) -> np.ndarray:
        parts, timeline = self._parts[column], self._timeline
        origins = {part.origin for part in parts}
        if origins in ({_Origin.STORED}, {_Origin.REPEATED}, {_Origin.LOOKED_UP}):
            return self._stored_values(column, parts[0])
        if _Origin.TIME in origins:
            values = timeline.by_time(lambda times: self._added_rows(column, len(times), times))
        else:
            # The kernel needs only the shape of a column whose every place it writes itself.
            values = self._added_rows(column, 0 if origins == {_Origin.KERNEL} else timeline.size)
        for part in parts:
            if part.origin is _Origin.OBSERVED:
                for place in part.places:
                    timeline.write(values[:, place], 1)
            elif part.origin is _Origin.OPERANDS:
                for place, leaf in zip(part.places, part.output.leaves, strict=True):
                    values[:, place] = derive(leaf, self._values(_operands_of(column, leaf)))
            elif part.origin is _Origin.STORED and not self._nulls.concern(part.output):
                stored = np.asarray(self._stored[part.output])
                for index, place in enumerate(part.places):
                    timeline.write(values[:, place], stored[:, index])
            elif part.origin in (_Origin.STORED, _Origin.REPEATED, _Origin.LOOKED_UP):
                values[:, part.places] = self._stored_values(column, part)
        return values if column.output.is_stack else values[:, 0]

    def load(self, column: LoadedColumn) -> tf.Tensor:
        is_as_stored = not self._timeline.adds_rows and not column.is_unscaled
        if is_as_stored and self._reads[column] == [column.output]:
            tensor = self._stored[column.output]
        else:
            values = self._values(column)
            if column.is_unscaled:
                values = _narrowed(Scaling(0, 1, log=True).apply(values) if column.log else values)
            tensor = buffers.as_tensor(values)
        del self._reads[column]
        needed = {output for reads in self._reads.values() for output in reads}
        self._stored = {output: own for output, own in self._stored.items() if output in needed}
        return tensor


def load_columns(plan: Plan, timeline: Timeline, nulls: NullRules) -> dict[LoadedColumn, tf.Tensor]:
    """`nulls` learns on the way which rows are skipped."""
    columns = plan.columns_of(plan.cuts)
    loader = _Loader(timeline, nulls, columns)
    return {column: loader.load(column) for column in columns}
