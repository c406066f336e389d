"""Counts the windows of each series, with no entry for a single window."""

import dataclasses
from typing import Any

import numpy as np

from tfdata_ext._base import checks
from tfdata_ext._base.errors import warn
from tfdata_ext._timeseries.planner import Plan
from tfdata_ext._timeseries.timeline import Timeline, counting, interval_of, row_number

_MAX_PADDED_SPAN = 2**60  # Within kEarliestStart in the kernels.


@dataclasses.dataclass(frozen=True)
class Geometry:
    """Rows counted from a window's start."""

    shift: int
    stride: int
    last_input: int
    first_label: int
    # The last row that a window needs.
    reach: int
    # The most rows by which a window may begin before its series.
    lead: int
    # The rows that `label_range` bounds, and the row that `keys` and `origins` mean.
    first_bounded: int
    last_bounded: int
    key_row: int
    # Where an array of labels ends early: the last row at which a window may start.
    last_start: int | None

    @classmethod
    def of(
        cls, plan: Plan, shift: int, stride: int, min_size: int, label_rows: int | None
    ) -> "Geometry":
        last_input, first_label = plan.window.last * stride, plan.label.first * stride
        reach = max(last_input, *(cut.steps.last * stride for cut in plan.cuts))
        lead = (plan.window.last + 1 - min_size) * stride
        if plan.has_labels or plan.future_cuts:
            lead = min(lead, first_label)
        if lead and reach > _MAX_PADDED_SPAN:
            raise ValueError(f"A window spans {reach + 1} rows. Use a smaller size or stride.")
        bounded = (first_label, plan.label.last * stride) if plan.has_labels else (0, reach)
        if label_rows is not None and bounded[1] >= label_rows:
            raise ValueError(
                f"There is no window: labels has {label_rows} rows, and the first window needs "
                f"{bounded[1] + 1}. Pass a label for each window."
            )
        last_start = None if label_rows is None else label_rows - 1 - bounded[1]
        key_row = first_label if plan.has_labels else last_input
        return cls(
            shift, stride, last_input, first_label, reach, lead, *bounded, key_row, last_start
        )

    @property
    def span(self) -> int:
        """The fewest rows of a series that make a window."""
        return self.reach + 1 - self.lead


@dataclasses.dataclass(frozen=True)
class Windows:
    """Runs of windows: for each, where the first starts, their number, and their series' start."""

    first_rows: np.ndarray
    counts: np.ndarray
    series_starts: np.ndarray
    shift: int

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def where(self, is_kept: np.ndarray) -> "Windows":
        runs = (self.first_rows, self.counts, self.series_starts)
        first_rows, counts, series_starts = (own[is_kept] for own in runs)
        return Windows(first_rows, counts, series_starts, self.shift)

    def slice(self, start: int, stop: int) -> "Windows":
        before = np.cumsum(self.counts) - self.counts
        low, high = (np.clip(bound - before, 0, self.counts) for bound in (start, stop))
        first_rows = self.first_rows + low * self.shift
        return Windows(first_rows, high - low, self.series_starts, self.shift).where(low < high)

    def each(self) -> tuple[np.ndarray, np.ndarray]:
        """For each window, the row at which it starts and that at which its series does."""
        starts = np.repeat(self.first_rows, self.counts) + counting(self.counts) * self.shift
        return starts, np.repeat(self.series_starts, self.counts)


def no_window_error(span: int, longest: int, detail: str = "") -> ValueError:
    return ValueError(
        f"There is no window: one spans {span} rows, labels included, and the longest series has "
        f"{longest}{detail}. Use a smaller size or min_size, or check by, max_gap, filter and "
        "skip_nulls."
    )


def unbroken_runs(timeline: Timeline, is_skipped: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """The series as `skip_nulls` leaves them: their starts, stops and numbers in the timeline."""
    if is_skipped is None:
        return timeline.starts, timeline.stops, np.arange(len(timeline.starts))
    is_kept, is_first = ~is_skipped, timeline.is_start()
    starts = np.flatnonzero(is_kept & (is_first | np.append(True, is_skipped[:-1])))
    stops = np.flatnonzero(is_kept & np.append(is_first[1:] | is_skipped[1:], True)) + 1
    return starts, stops, interval_of(timeline.starts, starts)


def _shift_reason(shift: int, choice: str) -> str:
    return f"With shift={shift}, no start is left where a window fits {choice}".rstrip()


def _warn_of_lost_keys(
    timeline: Timeline, stages: list[np.ndarray], geometry: Geometry, choice: str
) -> None:
    """Takes the first rows of the series that are long enough, are chosen too, and have windows."""
    series = timeline.series
    keys = np.arange(len(series.key_starts))
    fitting, chosen, kept = (
        np.isin(keys, timeline.keys[interval_of(timeline.starts, starts)]) for starts in stages
    )
    reasons = []
    if len(short := keys[~fitting]):
        reasons.append(
            f" Too short for the {geometry.span} unbroken rows that one spans, labels included: "
            f"{series.name_some(short)}. Pass min_size or a smaller size, or leave them out by "
            "filter."
        )
    if len(outside := keys[fitting & ~chosen]):
        reasons.append(f" With none {choice}: {series.name_some(outside)}.")
    if len(passed := keys[chosen & ~kept]):
        reason = _shift_reason(geometry.shift, choice)
        reasons.append(f" {reason}: {series.name_some(passed)}. Pass a smaller shift.")
    if reasons:
        warn(f"{np.sum(~kept)} of {len(keys)} series gave no window.{''.join(reasons)}")


def _check_row_numbers(timeline: Timeline, label_range: Any) -> None:
    """A time that is taken for a row number would put every window on one side of the split."""
    table = timeline.series.table
    bounds = [own for own in label_range if own is not None and timeline.series.time is None]
    beyond = [own for own in bounds if row_number("label_range", own) > table.rows]
    rows = table.unpruned().rows if beyond else table.rows
    if beyond := [own for own in beyond if row_number("label_range", own) > rows]:
        raise ValueError(
            f"label_range={label_range!r} counts rows, as there is no time=, and {beyond[0]} is no "
            f"row number in a table of {rows:,}. Pass time=, or None for an open end."
        )


def _at_origins(
    timeline: Timeline, origins: list[Any], key_row: int, starts: np.ndarray, low: Any, high: Any
) -> Windows:
    rows = timeline.rows_at(origins)
    rows = rows[rows >= starts[0]]
    runs = interval_of(starts, rows)
    offsets = rows - key_row - starts[runs]
    windows = Windows(rows - key_row, np.ones_like(rows), starts[runs], 1)
    windows = windows.where((low[runs] <= offsets) & (offsets <= high[runs]))
    if windows.total and (missed := timeline.missed(origins, windows.first_rows + key_row)):
        warn(
            f"origins has {missed!r:.200}, at which no series has a window. Each needs a row at "
            "that time, with room for the inputs and all labels, within any label_range."
        )
    return windows


def find_windows(
    timeline: Timeline,
    is_skipped: np.ndarray | None,
    geometry: Geometry,
    label_range: Any,
    origins: list[Any] | None,
) -> Windows:
    starts, stops, numbers = unbroken_runs(timeline, is_skipped)
    lengths = np.minimum(stops, timeline.future_stops[numbers]) - starts
    longest = int(lengths.max(initial=0))
    if geometry.span > longest:
        detail = f" ({timeline.label(starts[lengths.argmax()])})" if longest else ""
        raise no_window_error(geometry.span, longest, detail.replace(" (the series)", ""))

    # The lowest and highest start in each series, counted from its first row.
    low = np.full_like(starts, -geometry.lead)
    high = np.minimum(
        lengths - 1 - geometry.reach,
        timeline.history_stops[numbers] - starts - 1 - geometry.last_input,
    )
    long_enough = starts[high >= low]
    if geometry.last_start is not None:
        high = np.minimum(high, geometry.last_start - starts)
    choices = []
    if label_range is not None:
        choices.append(f"in label_range={label_range!r}")
        start, stop = checks.pair("label_range", label_range, "(start, stop)")
        _check_row_numbers(timeline, label_range)
        passed = starts - timeline.starts[numbers]
        if start is not None:
            before = timeline.rows_before(start)[numbers] - passed
            low = np.where(before > 0, np.maximum(low, before - geometry.first_bounded), low)
        if stop is not None:
            inside = timeline.rows_before(stop)[numbers] - passed
            high = np.minimum(high, inside - 1 - geometry.last_bounded)
    if origins is None:
        shift = min(geometry.shift, longest + geometry.lead)  # The same windows, and no overflow.
        first = -(-low // shift)
        counts = high // shift - first + 1
        windows = Windows(starts + first * shift, counts, starts, shift).where(counts > 0)
        chosen = starts[high >= low]
    else:
        choices.append(f"at origins={origins!r:.200}")
        windows = _at_origins(timeline, origins, geometry.key_row, starts, low, high)
        chosen = windows.series_starts

    choice = " and ".join(choices)
    if not windows.total and len(chosen):
        reason = _shift_reason(geometry.shift, choice)
        raise ValueError(f"There is no window. {reason}. Pass a smaller shift.")
    if not windows.total and not choice:
        raise no_window_error(geometry.reach + 1, longest)
    if not windows.total:
        advice = "Widen the range" if origins is None else "Pass times that have such rows around"
        raise ValueError(
            f"There is no window {choice}: one spans {geometry.span} rows, and the longest series "
            f"has {longest}. {advice}."
        )
    _warn_of_lost_keys(timeline, [long_enough, chosen, windows.series_starts], geometry, choice)
    return windows
