"""Refuses made-up values that a model would learn from as if they were true."""

import numpy as np

from tfdata_ext._columns.leaves import Leaf
from tfdata_ext._columns.selectors.observed import ObservedLeaf
from tfdata_ext._timeseries.panel import Panel
from tfdata_ext._timeseries.planner import Cut, stored_leaves
from tfdata_ext._timeseries.stored import null_marks
from tfdata_ext._timeseries.timeline import interval_of
from tfdata_ext._timeseries.windows import Windows


def measured_leaves(panel: Panel, cuts: list[Cut]) -> list[Leaf]:
    """The leaves of these cuts that are null in a row that `freq` adds."""
    return list(filter(panel.timeline.series.measures, stored_leaves(cuts)))


def check_future_is_meant(panel: Panel, row: int, harm: str) -> None:
    """Raises unless the user has said what `Future` gives in this row, which `freq` added."""
    leaves = measured_leaves(panel, panel.plan.future_cuts)
    leaves = [own for own in leaves if not (own.has_own_fill or panel.nulls.fills_forward(own))]
    if names := list(dict.fromkeys(leaf.label for leaf in leaves)):
        raise ValueError(
            f"Future of {names} has no value in the rows that freq adds, as "
            f"{panel.timeline.place_of(row)}, {harm} Pass ffill={names} to repeat the last value, "
            f'say what such a row has by Column("{names[0]}", fill=...) or a Stack\'s fill, or '
            "store a row for every step."
        )


def _first_among_labels(panel: Panel, windows: Windows, is_marked: np.ndarray) -> int | None:
    """The first marked row that lies from the first to the last label of a window."""
    geometry = panel.geometry
    firsts = windows.first_rows + geometry.first_label
    rows = firsts[0] + np.flatnonzero(is_marked[firsts[0] :])
    runs = interval_of(firsts, rows)
    offsets = rows - firsts[runs]
    offsets -= np.minimum(offsets // windows.shift, windows.counts[runs] - 1) * windows.shift
    rows = rows[offsets <= geometry.last_bounded - geometry.first_label]
    return int(rows[0]) if len(rows) else None


def _check_future(panel: Panel, windows: Windows) -> None:
    """A price of 0 on just the days with no sale is as good as the label."""
    if not (panel.timeline.adds_rows and panel.plan.future_cuts):
        return
    is_added = np.ones(panel.timeline.size, bool)
    panel.timeline.write(is_added, False)
    if (row := _first_among_labels(panel, windows, is_added)) is not None:
        check_future_is_meant(panel, row, "so its fill would tell the model the label.")


def _check_scaled_labels(panel: Panel, windows: Windows) -> None:
    """A Scale gives 0 for a null, which as a label stands for the mean."""
    timeline, cuts = panel.timeline, panel.plan.label_cuts
    given = [leaf for cut in cuts for leaf in cut.column.output.leaves]
    if any(leaf.marks_nulls or isinstance(leaf, ObservedLeaf) for leaf in given):
        return
    unscaled = [own.output.leaves[0] for cut in cuts for own in cut.scaled_places().values()]
    leaves = measured_leaves(panel, cuts)
    leaves = [own for own in leaves if own.fill is None and (own.scaling or own in unscaled)]
    for leaf, marks in zip(leaves, null_marks(timeline.series, leaves), strict=True):
        is_null = timeline.spread(marks, np.ones(1, bool))
        if panel.nulls.fills_forward(leaf):
            known = np.cumsum(~is_null, axis=0)
            before = known[timeline.starts] - ~is_null[timeline.starts]
            is_null = known == np.repeat(before, timeline.stops - timeline.starts, axis=0)
        if (row := _first_among_labels(panel, windows, is_null.max(axis=1))) is not None:
            raise ValueError(
                f'The label Scale("{leaf.label}") is missing {timeline.place_of(row)}, and would '
                "be the mean there. Pass fill_nulls=True if it is 0, ffill or skip_nulls=True, or "
                f'add IsNull("{leaf.label}") or Observed() to the labels, to weight them.'
            )


def check_labels(panel: Panel, windows: Windows) -> None:
    if panel.plan.has_labels:
        _check_future(panel, windows)
        _check_scaled_labels(panel, windows)
