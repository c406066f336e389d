"""TimeseriesDataset."""

import dataclasses
from typing import Any

import pyarrow as pa

from tfdata_ext._base import checks
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.errors import warn
from tfdata_ext._base.indexed_dataset import IndexedDataset, shard_bounds
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._columns.planner import Planner, flat_outputs
from tfdata_ext._tables.rows import filtered_rows
from tfdata_ext._tables.table import open_table
from tfdata_ext._timeseries.arrays import array_source, is_array_of_steps
from tfdata_ext._timeseries.items import InputPlanner, Steps, WindowItems, with_steps
from tfdata_ext._timeseries.series import Series
from tfdata_ext._timeseries.values import load_series
from tfdata_ext._timeseries.windows import Geometry, find_windows, no_window_error


def _key_names(by: Any, time: Any) -> list[str]:
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"by must be a column's name or a list of names, got {by!r:.200}.")
    if not isinstance(time, str | None):
        raise TypeError(f"time must be a column's name, got {time!r:.200}.")
    if len({*names, time}) <= len(names):
        raise ValueError(f"by={by!r} and time={time!r} name a column twice. Name each once.")
    return names


class TimeseriesDataset(IndexedDataset):
    """Labelled windows over the series in a table. `len()` is exact.

    The window that starts at row `s` of a series holds the rows `s + j * stride` for `j < size`.
    Its labels are the rows `s + (label_offset + j) * stride` for `j < label_size`. Only whole
    windows exist. The selected columns are loaded now, once.

    Args:
        source: As for `ArrowDataset`, or one NumPy array `[time, ...]`.
        inputs: Dense columns, structured as `columns` is, with `Static` and `Future` too.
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
        max_gap: A larger step in `time` starts a new series.
        filter: A `pyarrow.compute.Expression` that rows must meet.
        ffill: Replaces a null with the last value in its series, before any fill.
        skip_nulls: Drops a row that is still null after the fills, and starts a new series.
        fill_nulls: As for `ArrowDataset`.
        batch_size: Windows in a batch, or None for single windows.
        drop_remainder: Drops a short last batch, and gives all shards the same number of batches.
        shuffle: Permutes all windows of all series, anew in each epoch.
        seed: Fixes those orders. It defaults to that of `tf.random.set_seed`, else is random.
        shard: `(count, index)`: one of `count` disjoint ranges of the windows.
        name: A name for the tf.data operation.

    Example:
        >>> table = pa.table({"temp": [10, 11, 12, 13]})
        >>> ds = tfe.TimeseriesDataset(table, "temp", "temp", size=2)
        >>> [(window.numpy().tolist(), int(label)) for window, label in ds]
        [([10, 11], 12), ([11, 12], 13)]
    """

    _items: WindowItems
    # A `batch` that follows keeps a whole batch that the other shards lack.
    _evens_shards = False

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
        max_gap: Any = None,
        filter: Any = None,
        ffill: bool = False,
        skip_nulls: bool = False,
        fill_nulls: bool = False,
        batch_size: int | None = None,
        drop_remainder: bool = False,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        name: str | None = None,
    ) -> None:
        reading = Reading.checked(batch_size, drop_remainder, shuffle, seed, shard)
        window = Steps(0, checks.integer("size", size))
        shift, stride = checks.integer("shift", shift), checks.integer("stride", stride)
        label = Steps(
            checks.integer("label_offset", size if label_offset is None else label_offset, 0),
            checks.optional_integer("label_size", label_size),
        )
        ffill, skip_nulls = (
            checks.flag("ffill", ffill),
            checks.flag("skip_nulls", skip_nulls),
        )
        by = _key_names(by, time)
        label_rows = None
        if is_array_of_steps(source, inputs):
            source, label_rows = array_source(source, inputs, labels, label_offset)
            inputs, labels = "source", None if labels is None else "labels"

        table = open_table(source)
        planner = Planner(table.schema, fill_nulls)
        input_planner = InputPlanner(planner, window, label)
        structure = with_steps(input_planner.plan(inputs), window)
        if labels is not None:
            planned_labels = planner.plan(labels)
            structure = (structure, with_steps(planned_labels, label))
            if leaked := input_planner.leaked_columns(planned_labels):
                warn(f"Future gives the model its labels {leaked} as inputs.")
        cuts = flat_outputs(structure)
        for cut in cuts:
            cut.spec([])  # Refuses lists before anything is loaded.
        reach = max(window.last, *(cut.steps.last for cut in cuts)) * stride
        if labels is None:
            geometry = Geometry(shift, reach, 0, reach, key_row=window.last * stride)
        else:
            first_label = label.first * stride
            geometry = Geometry(shift, reach, first_label, label.last * stride, key_row=first_label)
        if label_rows is not None:
            if geometry.last_bounded >= label_rows:
                raise ValueError(
                    f"There is no window: labels has {label_rows} rows, and the first window "
                    f"needs {geometry.last_bounded + 1}. Pass a label for each window."
                )
            last_start = label_rows - 1 - geometry.last_bounded
            geometry = dataclasses.replace(geometry, last_start=last_start)

        rows = filtered_rows(table, filter)
        if not rows:
            raise no_window_error(reach + 1, 0)
        series = Series(table, rows, by, time, max_gap)
        outputs = list(dict.fromkeys(cut.output for cut in cuts))
        with eagerly():
            tensors, is_skipped = load_series(table, outputs, rows, series, ffill, skip_nulls)
        windows = find_windows(series, is_skipped, geometry, label_range)
        items = WindowItems(
            total=windows.total,
            state=SourceState(reading),
            structure=structure,
            columns=dict(zip(outputs, tensors, strict=True)),
            windows=windows.slice(*shard_bounds(windows.total, reading)),
            stride=stride,
            series=series,
            key_row=geometry.key_row,
        )
        super().__init__(items, reading, name)
        self._evens_shards = True

    def keys(self) -> pa.Table:
        """A row for each window of this shard, unshuffled, to join predictions back to the data.

        It has the `by` columns and the `time` (else `"row"`) of the window's first label or,
        without labels, of its last input. Windows that `drop_remainder` drops have no row.

        Example:
            >>> table = pa.table({"hour": [7, 8, 9, 10], "temp": [10, 11, 12, 13]})
            >>> tfe.TimeseriesDataset(table, "temp", "temp", size=2, time="hour").keys().to_pydict()
            {'hour': [9, 10]}
        """
        if self._reading.shuffle:
            warn(
                "keys() is in unshuffled order, so it does not line up with this dataset's "
                "batches. To join predictions back, predict on a dataset with shuffle=False."
            )
        items, reading = self._items, self._reading
        count = items.windows.total
        if reading.batch_size and reading.drop_remainder:
            count = items.total // reading.shard_count if self._evens_shards else count
            count -= count % reading.batch_size
        return items.series.keys(items.windows.slice(0, count).start_rows() + items.key_row)
