"""TimeseriesDataset."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._base import checks
from tfdata_ext._base.errors import warn
from tfdata_ext._base.indexed_dataset import IndexedDataset, offer_released, shard_bounds
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._base.zones import checked_zone
from tfdata_ext._columns.schema import ColumnPath, Schema
from tfdata_ext._columns.selectors.observed import check_padded_labels
from tfdata_ext._tables.in_memory import check_can_be_sharded
from tfdata_ext._tables.live_datasets import is_live, open_live
from tfdata_ext._tables.named_tables import Tables
from tfdata_ext._tables.rows import filtered_rows
from tfdata_ext._tables.table import OpenTable, open_table
from tfdata_ext._timeseries.arrays import array_source, is_array_of_steps
from tfdata_ext._timeseries.items import WindowItems
from tfdata_ext._timeseries.latest import latest_windows
from tfdata_ext._timeseries.leaks import check_labels
from tfdata_ext._timeseries.nulls import NullRules
from tfdata_ext._timeseries.panel import Panel, timeline_of
from tfdata_ext._timeseries.planner import Plan, Steps
from tfdata_ext._timeseries.series import Series
from tfdata_ext._timeseries.values import load_columns
from tfdata_ext._timeseries.windows import Geometry, Windows, find_windows, no_window_error


def _checked_origins(origins: Any) -> list[Any] | None:
    if origins is None:
        return None
    if isinstance(origins, pa.Array | pa.ChunkedArray):
        origins = origins.to_pylist()
    if isinstance(origins, str | bytes) or not np.iterable(origins):
        raise TypeError(f"origins must be a list of times, got {origins!r:.200}.")
    if not (listed := list(origins)):
        raise ValueError("origins needs at least one time, got []. For all windows, pass None.")
    return listed


def _shard_of(
    windows: Windows, reading: Reading, panel: Panel, structure: Any, key_row: int
) -> WindowItems:
    own = windows.slice(*shard_bounds(windows.total, reading))
    state = SourceState(reading, size=windows.total)
    return WindowItems(windows.total, state, panel, structure, own, key_row, windows)


def _key_names(by: Any, time: Any) -> list[str]:
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"by must be a column's name or a list of names, got {by!r:.200}.")
    if not isinstance(time, str | None):
        raise TypeError(f"time must be a column's name, got {time!r:.200}.")
    if len({*names, time}) <= len(names):
        raise ValueError(f"by={by!r} and time={time!r} name a column twice. Name each once.")
    return names


def _forward_filled(ffill: Any, schema: Schema) -> list[ColumnPath]:
    names = [ffill] if isinstance(ffill, str) else ffill
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return [schema.find(name) for name in names]
    try:
        return [()] if checks.flag("ffill", ffill) else []
    except (TypeError, ValueError):
        raise TypeError(
            f"ffill must be True, False or a list of columns' names, got {ffill!r:.200}."
        ) from None


class TimeseriesDataset(IndexedDataset):
    """Labelled windows over the series in a table. `len()` is exact.

    The window that starts at row `s` of a series holds the rows `s + j * stride` for `j < size`.
    Its labels are the rows `s + (label_offset + j) * stride` for `j < label_size`. Without
    `min_size`, only whole windows exist. The selected columns are loaded now, once.

    Args:
        source: As for `ArrowDataset`, a `datasets.Dataset`, or one NumPy array `[time, ...]`.
        inputs: Dense columns, structured as `columns` is, with `Static`, `Future`, `Observed` and
            `Calendar` too.
        labels: Likewise, or a second array. With labels an element is `(inputs, labels)`.
        size: Steps in a window.
        shift: Rows between the starts of windows.
        stride: Rows between steps.
        label_size: Steps in a label. None is one label with no time axis.
        label_offset: The first label's step. It defaults to `size`, the step after the window.
        label_range: `(start, stop)`: only windows whose labels lie in this range of `time`, or
            else of row numbers within a key. None is an open end.
        by: The columns whose values tell series apart.
        time: The column that orders each series.
        tz: The time zone whose clock `freq`, `Calendar` and bounds go by, in place of that of
            `time`. Timestamps with no zone are then taken as UTC.
        max_gap: A larger step in `time` starts a new series.
        freq: Adds a row of nulls for each missing step: a `timedelta`, a number, or "day",
            "business_day", "week", "month", "quarter" or "year". Rows after a key's last label are
            plans for `Future`.
        until: `freq` extends every key to the end of this time, day or month. Later rows are plans.
        min_size: Lets a window begin before its series, with padding, if this many of its steps
            and all of its labels lie within it.
        origins: Only windows whose first label (without labels: last input) is at one of these
            times, whatever `shift` is.
        tables: The sources that Lookups name, by name.
        filter: A `pyarrow.compute.Expression` that rows must meet.
        ffill: Replaces a null with the last value in its series, before any fill: in all columns,
            or in those that a list names.
        skip_nulls: Drops a row that is still null after the fills, and starts a new series.
        fill_nulls: As for `ArrowDataset`.
        batch_size: Windows in a batch, or None for single windows.
        drop_remainder: Drops a short last batch, and gives all shards the same number of batches.
        pad_remainder: Fills it up with zeros instead, in which `Observed()` is false.
        shuffle: Permutes all windows of all series, anew in each epoch.
        seed: Fixes those orders. By default each dataset has its own, as a random op does.
        shard: `(count, index)`: one of `count` disjoint ranges of the windows, or "auto".
        lanes: As for `ArrowDataset`.
        name: A name for the tf.data operation.

    Example:
        >>> table = pa.table({"temp": [10, 11, 12, 13]})
        >>> ds = tfe.TimeseriesDataset(table, "temp", "temp", size=2)
        >>> [(window.numpy().tolist(), int(label)) for window, label in ds]
        [([10, 11], 12), ([11, 12], 13)]
    """

    _items: WindowItems

    def __init__(
        self,
        source: Any,
        inputs: Any = None,
        labels: Any = None,
        *,
        size: int,
        shift: int = 1,
        stride: int = 1,
        label_size: int | None = None,
        label_offset: int | None = None,
        label_range: tuple[Any, Any] | None = None,
        by: str | list[str] | None = None,
        time: str | None = None,
        tz: Any = None,
        max_gap: Any = None,
        freq: Any = None,
        until: Any = None,
        min_size: int | None = None,
        origins: Iterable[Any] | None = None,
        tables: Mapping[str, Any] | None = None,
        filter: Any = None,
        ffill: bool | list[str] = False,
        skip_nulls: bool = False,
        fill_nulls: bool = False,
        batch_size: int | None = None,
        drop_remainder: bool = False,
        pad_remainder: bool = False,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | str | None = None,
        lanes: int | None = None,
        name: str | None = None,
    ) -> None:
        reading = Reading.checked(
            batch_size, drop_remainder, shuffle, seed, shard, pad_remainder, lanes
        )
        size = checks.integer("size", size)
        window = Steps(0, size)
        min_size = size if min_size is None else checks.integer("min_size", min_size)
        if min_size > size:
            raise ValueError(f"min_size must be at most size, which is {size}, got {min_size}.")
        shift, stride = checks.integer("shift", shift), checks.integer("stride", stride)
        label = Steps(
            checks.integer("label_offset", size if label_offset is None else label_offset, 0),
            checks.optional_integer("label_size", label_size),
        )
        skip_nulls, tz = checks.flag("skip_nulls", skip_nulls), checked_zone(tz)
        by, origins = _key_names(by, time), _checked_origins(origins)
        if freq is not None and time is None:
            raise ValueError(f"freq={freq!r} needs a column of times: pass time=.")
        if tz is not None and time is None:
            raise ValueError(f"tz={tz!r} needs a column of times: pass time=.")
        if until is not None and freq is None:
            raise ValueError(f"until={until!r} needs the steps that lead up to it: pass freq=.")
        label_rows = None
        if is_array_of_steps(source, inputs):
            source, label_rows = array_source(source, inputs, labels, label_offset)
            inputs, labels = "source", None if labels is None else "labels"

        check_padded_labels(reading, inputs if labels is None else (inputs, labels))

        def load(table: OpenTable, reading: Reading) -> WindowItems:
            filled_forward = _forward_filled(ffill, table.schema)
            plan = Plan(
                table.schema,
                inputs,
                labels,
                window=window,
                label=label,
                time=time,
                has_freq=freq is not None,
                fill_nulls=fill_nulls,
                tables=Tables(tables, table),
            )
            geometry = Geometry.of(plan, shift, stride, min_size, label_rows)
            rows = filtered_rows(table, filter)
            if not rows:
                raise no_window_error(geometry.span, 0)
            series = Series(table, rows, by, time, max_gap, tz, freq)
            timeline = timeline_of(series, plan, geometry, freq, until)
            nulls = NullRules(plan, timeline, filled_forward, skip_nulls)
            panel = Panel(plan, geometry, timeline, nulls, load_columns(plan, timeline, nulls))
            windows = find_windows(timeline, nulls.is_skipped, geometry, label_range, origins)
            check_labels(panel, windows)
            return _shard_of(windows, reading, panel, plan.structure, geometry.key_row)

        table = open_live(source) if is_live(source) else open_table(source, filter)
        if by or time is None:  # Keys come in the order of their first rows.
            check_can_be_sharded(table.in_memory, reading.shard_count, shard)
        items = load(table, reading)
        if table.differs_from_released:
            offer_released(items.state, reading, lambda own: load(table.as_released(), own))
        super().__init__(items, reading, name)

    def keys(self) -> pa.Table:
        """A row for each window of this shard, unshuffled, to join predictions back to the data.

        It has the `by` columns and the `time` (else `"row"`) of the window's first label or,
        without labels, of its last input. A column that is scaled per window adds `NAME_center`
        and `NAME_scale`. Windows that `drop_remainder` drops have no row.

        Example:
            >>> table = pa.table({"hour": [7, 8, 9, 10], "temp": [10, 11, 12, 13]})
            >>> tfe.TimeseriesDataset(table, "temp", "temp", size=2, time="hour").keys().to_pydict()
            {'hour': [9, 10]}
        """
        self._warn_if_keys_are_out_of_line()
        items, reading = self._items, self._reading
        count = min(items.windows.total, self._length * (reading.batch_size or 1))
        keys = items.panel.keys(items.windows.slice(0, count), items.key_row)
        time = items.panel.timeline.series.time
        if time is not None and keys[time].null_count:
            warn(f'keys() has a null "{time}" where no row follows a history. Pass freq=.')
        return keys

    def latest(self) -> "TimeseriesDataset":
        """The dataset to forecast from: the inputs of one window for each key.

        A window ends at `until`, or else at the key's last row that stores a label, whatever
        `label_range` and `origins` are. `Future` reads the rows after it, stored or made by `freq`.
        The result has this dataset's batch size and shard, is not shuffled, and drops no window.
        Its `keys()` give the first time to forecast.

        Example:
            >>> table = pa.table({"day": [1, 2, 4], "sold": [5, 6, 7]})
            >>> options = {"size": 2, "time": "day", "freq": 1, "fill_nulls": True}
            >>> latest = tfe.TimeseriesDataset(table, "sold", "sold", **options).latest()
            >>> [window.numpy().tolist() for window in latest], latest.keys().to_pydict()
            ([[0, 7]], {'day': [5]})
        """
        panel = self._items.panel
        reading = dataclasses.replace(self._reading, shuffle=False, drop_remainder=False)
        windows = latest_windows(panel)
        items = _shard_of(windows, reading, panel, panel.plan.inputs, panel.geometry.first_label)
        latest = object.__new__(type(self))
        IndexedDataset.__init__(latest, items, reading, self._name)
        return latest
