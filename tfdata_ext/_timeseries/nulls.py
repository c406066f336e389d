"""The null rules of a time series: `ffill`, then the fills, then `skip_nulls`."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.leaves import Leaf, Output, zero_of
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._tables.items import load
from tfdata_ext._tables.rows import Rows
from tfdata_ext._timeseries.planner import LoadedColumn, Plan
from tfdata_ext._timeseries.timeline import Timeline


def _refuses_null(leaf: Leaf) -> bool:
    return leaf.fill is None and not (
        leaf.marks_nulls or leaf.dtype.is_floating or leaf.has_null_id
    )


def with_stand_in(leaf: Leaf) -> Leaf:
    """Lets every null load: as what it gives with no fill, or as a 0 that no window will hold."""
    if leaf.fill is not None or leaf.marks_nulls:
        return leaf
    if leaf.dtype.is_floating and leaf.scaling is None and not leaf.null_is_zero:
        return dataclasses.replace(leaf, fill=np.array(np.nan, leaf.dtype.as_numpy_dtype).tobytes())
    return dataclasses.replace(leaf, fill=zero_of(leaf.dtype))


def _fill_forward(
    values: np.ndarray, is_null: np.ndarray, is_start: np.ndarray, is_wanted: list[bool]
) -> None:
    """Works value by value across a row, and clears `is_null` where it fills."""
    numbers = np.arange(len(values))
    for place in np.flatnonzero(np.logical_and(is_null.any(axis=0), is_wanted)):
        missing = is_null[:, place]
        # The start of a series stops the search, whether or not it has a value.
        last = np.maximum.accumulate(np.where(missing & ~is_start, 0, numbers))
        rows = np.flatnonzero(missing & ~missing[last])
        values[rows, place] = values[last[rows], place]
        is_null[rows, place] = False


@dataclasses.dataclass
class _Hole:
    """The rows in which a leaf that refuses null is still null."""

    leaf: Leaf
    is_null: np.ndarray
    repeats: bool


class NullRules:
    """Applies the rules column by column.

    Attributes:
        is_skipped: For each row whether `skip_nulls` drops it, or None if it drops none.
    """

    def __init__(
        self, plan: Plan, timeline: Timeline, ffill: list[ColumnPath], skip_nulls: bool
    ) -> None:
        """`ffill` has the columns to fill forward, or the empty path for all."""
        self._timeline, self._ffill, self._skip_nulls = timeline, ffill, skip_nulls
        self._future = {column for cut in plan.future_cuts for column in cut.columns()}
        self._future_holes: list[_Hole] = []
        self.is_skipped: np.ndarray | None = None

    def fills_forward(self, leaf: Leaf) -> bool:
        return any(own[: len(path)] == path for own in leaf.own_paths for path in self._ffill)

    def concern(self, output: Output) -> bool:
        """Whether there is more to do than the conversion does by itself."""
        if all(leaf.marks_nulls for leaf in output.leaves):
            return False
        has_holes = self._timeline.adds_rows and any(map(_refuses_null, output.leaves))
        return any(map(self.fills_forward, output.leaves)) or self._skip_nulls or has_holes

    def _is_trained_on(self, column: LoadedColumn) -> np.ndarray:
        timeline = self._timeline
        stops = timeline.future_stops if column in self._future else timeline.history_stops
        return timeline.is_before(stops)

    def apply(
        self,
        column: LoadedColumn,
        output: Output,
        values: np.ndarray,
        is_null: np.ndarray,
        repeats: bool,
    ) -> None:
        """Fills `values` in place. They are of `output`, which is all or a part of `column`."""
        is_null = is_null.reshape(len(is_null), -1)
        is_null &= [not leaf.marks_nulls for leaf in output.leaves]
        if not is_null.any():
            return
        if any(is_wanted := [self.fills_forward(leaf) for leaf in output.leaves]):
            _fill_forward(
                values.reshape(is_null.shape), is_null, self._timeline.is_start(), is_wanted
            )
        is_trained_on = self._is_trained_on(column)
        for place, leaf in enumerate(output.leaves):
            if leaf.fill is not None:
                continue
            own = is_null[:, place] if output.is_stack else is_null.max(axis=1)
            if _refuses_null(leaf) and column in self._future:
                self._future_holes.append(_Hole(leaf, own, repeats))
            if not (left := own & is_trained_on).any():
                continue
            if self._skip_nulls:
                self.is_skipped = left if self.is_skipped is None else self.is_skipped | left
            elif _refuses_null(leaf):
                self._refuse(leaf, int(left.argmax()), repeats)

    def check_future(self, rows: np.ndarray) -> None:
        """Raises if `Future` would read a stand-in in one of these rows."""
        for hole in self._future_holes:
            if len(bad := rows[hole.is_null[rows]]):
                self._refuse(hole.leaf, int(bad[0]), hole.repeats)

    def _refuse(self, leaf: Leaf, row: int, repeats: bool) -> None:
        series = self._timeline.series
        last, is_stored = self._timeline.last_stored(row)
        if is_stored or repeats:
            # Without its stand-in, the row gives the error that names it.
            number = series.source_row(int(last))
            load(series.table, Output((leaf,)), Rows(range(number, number + 1)))
            return
        own_fill = "" if leaf.derivation else f'Column("{leaf.label}", fill=...), '
        own_fill = "" if leaf.coding else f"{own_fill}fill_nulls=True or "
        raise tf.errors.InvalidArgumentError(
            None,
            None,
            f'Column "{leaf.label}" is null in a row that freq adds to {self._timeline.label(row)}'
            f", after {series.shown_time(int(last))}. Pass {own_fill}ffill=True. If it is the "
            "same throughout a series, select it by Static.",
        )
