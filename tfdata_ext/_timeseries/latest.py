"""The window of each key that a forecast starts from."""

import numpy as np

from tfdata_ext._base.errors import warn
from tfdata_ext._timeseries.leaks import check_future_is_meant, measured_leaves
from tfdata_ext._timeseries.panel import Panel
from tfdata_ext._timeseries.planner import stored_leaves
from tfdata_ext._timeseries.stored import last_labels, null_marks
from tfdata_ext._timeseries.timeline import interval_of
from tfdata_ext._timeseries.windows import Windows, unbroken_runs


def _history_ends(panel: Panel) -> np.ndarray:
    """The last row of each key that has a history."""
    timeline = panel.timeline
    if timeline.adds_rows:
        return timeline.history_stops[np.append(timeline.keys[1:] != timeline.keys[:-1], True)] - 1
    ends = last_labels(timeline.series, stored_leaves(panel.plan.label_cuts))
    return ends[ends >= 0]


def _check_plans(panel: Panel, rows: np.ndarray) -> None:
    series, leaves = panel.timeline.series, measured_leaves(panel, panel.plan.future_cuts)
    last, is_stored = panel.timeline.last_stored(rows)
    if not is_stored.all():
        row = int(rows[is_stored.argmin()])
        check_future_is_meant(panel, row, "so latest() would forecast from a made-up plan.")
    counts = {
        leaf.label: np.sum(~is_stored | marks[last].any(axis=1))
        for leaf, marks in zip(leaves, null_marks(series, leaves), strict=True)
    }
    if filled := [f'"{name}" in {count:,}' for name, count in counts.items() if count]:
        warn(
            f"latest() found no stored value for Future of {', '.join(filled)} of the "
            f"{len(rows):,} rows to forecast, so they are filled as nulls are. Store what is "
            "planned as rows with no label."
        )


def latest_windows(panel: Panel) -> Windows:
    timeline, geometry, series = panel.timeline, panel.geometry, panel.timeline.series
    ends = _history_ends(panel)
    run_starts, run_stops, _ = unbroken_runs(timeline, panel.nulls.is_skipped)
    runs, numbers = interval_of(run_starts, ends), interval_of(timeline.starts, ends)
    starts, series_starts = ends - geometry.last_input, run_starts[runs]
    is_long = (runs >= 0) & (ends < run_stops[runs]) & (starts >= series_starts - geometry.lead)
    has_future = starts + geometry.reach < timeline.stops[numbers]
    is_kept = is_long & has_future if panel.plan.future_cuts else is_long

    keys, reasons = np.arange(len(series.key_starts)), []
    if len(short := np.setdiff1d(keys, timeline.keys[numbers[is_long]])):
        reasons.append(
            f"Too short a history for the {geometry.last_input + 1 - geometry.lead} unbroken rows "
            f"that a window needs: {series.name_some(short)}. Pass min_size or a smaller size."
        )
    if len(unplanned := timeline.keys[numbers[is_long & ~is_kept]]):
        reasons.append(
            f"Too few rows after the last label for Future: {series.name_some(unplanned)}. Store "
            "those rows, or pass freq to have them made."
        )
    if reasons:
        lost = f"latest() has no window for {len(keys) - is_kept.sum()} of {len(keys)} series."
        message = " ".join([lost, *reasons])
        if not is_kept.any():
            raise ValueError(message)
        warn(message)

    windows = Windows(starts, np.ones_like(starts), series_starts, 1).where(is_kept)
    if panel.plan.future_cuts:
        steps = np.arange(panel.plan.label.first, panel.plan.label.last + 1) * geometry.stride
        rows = (windows.first_rows[:, None] + steps).ravel()
        panel.nulls.check_future(rows)
        _check_plans(panel, rows)
    return windows
