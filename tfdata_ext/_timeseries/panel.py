"""A table's series, loaded for cutting."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.native import ops
from tfdata_ext._timeseries.grid import Grid
from tfdata_ext._timeseries.nulls import NullRules
from tfdata_ext._timeseries.planner import LoadedColumn, Plan, stored_leaves
from tfdata_ext._timeseries.series import Series
from tfdata_ext._timeseries.stored import last_labels
from tfdata_ext._timeseries.timeline import Timeline, interval_of
from tfdata_ext._timeseries.windows import Geometry, Windows


def timeline_of(series: Series, plan: Plan, geometry: Geometry, freq: Any, until: Any) -> Timeline:
    if freq is None:
        return Timeline(series)
    ends = last_labels(series, stored_leaves(plan.label_cuts)) if until is None else None
    horizon = geometry.reach - geometry.last_input if plan.future_cuts else 0
    grid = Grid(series, freq, until, ends, horizon, trains_on_plans=not plan.has_labels)
    if not grid.size:
        raise ValueError(
            "There is no window: no row stores a label. Select other labels."
            if until is None
            else f"There is no window: every series begins after until={until!r}. Pass a later one."
        )
    return grid


@dataclasses.dataclass(frozen=True)
class Panel:
    """What a dataset shares with its batched copies and its `latest`."""

    plan: Plan
    geometry: Geometry
    timeline: Timeline
    nulls: NullRules
    columns: dict[LoadedColumn, tf.Tensor]

    def keys(self, windows: Windows, key_row: int) -> pa.Table:
        starts, series_starts = windows.each()
        numbers = np.repeat(
            interval_of(self.timeline.starts, windows.series_starts), windows.counts
        )
        keys = self.timeline.key_table(numbers, starts + key_row)
        for name, column in self.plan.moments.items():
            with eagerly():
                centers, scales = ops.ext_window_moments(
                    self.columns[column],
                    starts,
                    series_starts,
                    size=self.plan.window.count,
                    stride=self.geometry.stride,
                )
            keys = keys.append_column(f"{name}_center", [centers.numpy()])
            keys = keys.append_column(f"{name}_scale", [scales.numpy()])
        return keys
