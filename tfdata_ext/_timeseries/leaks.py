"""Finds the `Future` columns whose fill tells a model which label rows `freq` added."""

import numpy as np

from tfdata_ext._base.errors import warn
from tfdata_ext._timeseries.panel import Panel
from tfdata_ext._timeseries.planner import stored_leaves


def _is_unlike_stored(values: np.ndarray, row: int, is_stored: np.ndarray) -> bool:
    values = values.reshape(len(values), -1)
    is_equal = values == values[row]
    if (is_nan := values[row] != values[row]).any():
        is_equal |= (values != values) & is_nan
    return not (is_equal.all(axis=1) & is_stored).any()


def warn_of_telling_fills(panel: Panel) -> None:
    """A price of 0 on just the days with no sale is as good as the label."""
    plan, timeline, series = panel.plan, panel.timeline, panel.timeline.series
    leaves = stored_leaves(plan.future_cuts)
    leaves = [leaf for leaf in leaves if leaf.path[0] not in (*series.by, series.time)]
    if not (timeline.adds_rows and plan.has_labels and leaves):
        return
    is_stored = np.zeros(timeline.size, bool)
    timeline.write(is_stored, True)
    is_added = ~is_stored & timeline.is_before(timeline.history_stops)
    if panel.nulls.is_skipped is not None:
        is_added &= ~panel.nulls.is_skipped
    if not is_added.any():
        return
    row, telling = int(is_added.argmax()), set()
    for column in {column for cut in plan.future_cuts for column in cut.columns()}:
        values = np.asarray(panel.columns[column])
        for place, leaf in enumerate(column.output.leaves):
            own = values[:, place] if column.output.is_stack else values
            if leaf in leaves and _is_unlike_stored(own, row, is_stored):
                telling.add(leaf.label)
    if telling:
        warn(
            f"Future of {sorted(telling)} has a value in the rows that freq adds that no stored "
            "row has, so it tells the model which label rows are missing. Store a row with its "
            "value for every step, or pass ffill=True."
        )
