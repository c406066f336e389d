"""Counts the windows of each series, with no entry for a single window."""

import dataclasses
from typing import Any

import numpy as np

from tfdata_ext._base import checks
from tfdata_ext._base.errors import warn
from tfdata_ext._timeseries.series import Series


@dataclasses.dataclass(frozen=True)
class Geometry:
    """Rows counted from a window's start."""

    shift: int
    # The last row that a window needs.
    reach: int
    # The rows that `label_range` bounds, and the row that `keys` gives.
    first_bounded: int
    last_bounded: int
    key_row: int
    # Where an array of labels ends early: the last row at which a window may start.
    last_start: int | None = None


@dataclasses.dataclass(frozen=True)
class Windows:
    """For each series that has windows, the row at which the first starts, and their number."""

    first_rows: np.ndarray
    counts: np.ndarray
    shift: int

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def slice(self, start: int, stop: int) -> "Windows":
        before = np.cumsum(self.counts) - self.counts
        low, high = (np.clip(bound - before, 0, self.counts) for bound in (start, stop))
        kept = low < high
        return Windows((self.first_rows + low * self.shift)[kept], (high - low)[kept], self.shift)

    def start_rows(self) -> np.ndarray:
        before = np.cumsum(self.counts) - self.counts
        in_series = np.arange(self.total) - np.repeat(before, self.counts)
        return np.repeat(self.first_rows, self.counts) + in_series * self.shift


def _rows_before(series: Series, bound: Any, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    counts = np.concatenate([[0], np.cumsum(series.is_before(bound))])
    return counts[stops] - counts[starts]


def no_window_error(span: int, longest: int, detail: str = "") -> ValueError:
    return ValueError(
        f"There is no window: one spans {span} rows, labels included, and the longest series has "
        f"{longest}{detail}. Use a smaller size, or check by, max_gap, filter and skip_nulls."
    )


def _warn_of_lost_keys(
    series: Series, long_enough: np.ndarray, with_windows: np.ndarray, span: int, label_range: Any
) -> None:
    """Takes the first rows of the series that could hold a window, and of those that do."""
    keys = np.arange(len(series.key_starts))
    fitting, kept = (
        np.isin(keys, np.searchsorted(series.key_starts, starts, side="right") - 1)
        for starts in (long_enough, with_windows)
    )
    reasons = []
    if len(short := keys[~fitting]):
        reasons.append(
            f" Too short for the {span} unbroken rows that one spans, labels included: "
            f"{series.name_some(short)}. Use a smaller size, or leave them out by filter."
        )
    if len(outside := keys[fitting & ~kept]):
        reasons.append(f" With none in label_range={label_range!r}: {series.name_some(outside)}.")
    if reasons:
        warn(f"{np.sum(~kept)} of {len(keys)} series gave no window.{''.join(reasons)}")


def find_windows(
    series: Series, is_skipped: np.ndarray, geometry: Geometry, label_range: Any
) -> Windows:
    is_kept = ~is_skipped
    is_start = series.is_start | np.concatenate([[True], is_skipped[:-1]])
    is_last = np.concatenate([series.is_start[1:] | is_skipped[1:], [True]])
    starts, stops = np.flatnonzero(is_kept & is_start), np.flatnonzero(is_kept & is_last) + 1
    lengths = stops - starts
    longest = int(lengths.max(initial=0))
    if geometry.reach >= longest:
        detail = f" ({series.label(starts[lengths.argmax()])})" if longest else ""
        raise no_window_error(geometry.reach + 1, longest, detail.replace(" (the series)", ""))

    # The lowest and highest start in each series, counted from its first row.
    low, high = np.zeros_like(starts), lengths - 1 - geometry.reach
    if geometry.last_start is not None:
        high = np.minimum(high, geometry.last_start - starts)
    if label_range is not None:
        start, stop = checks.pair("label_range", label_range, "(start, stop)")
        if start is not None:
            low = np.maximum(_rows_before(series, start, starts, stops) - geometry.first_bounded, 0)
        if stop is not None:
            inside = _rows_before(series, stop, starts, stops)
            high = np.minimum(high, inside - 1 - geometry.last_bounded)
    shift = min(geometry.shift, longest)  # The same windows, and no overflow.
    first = -(-low // shift)
    counts = high // shift - first + 1
    if not np.any(counts > 0):
        raise ValueError(
            f"There is no window with its labels (without labels: all its rows) in "
            f"label_range={label_range!r}: one spans {geometry.reach + 1} rows, and the longest "
            f"series has {longest}. Widen the range."
        )
    long_enough = starts[lengths > geometry.reach]
    _warn_of_lost_keys(series, long_enough, starts[counts > 0], geometry.reach + 1, label_range)
    return Windows((starts + first * shift)[counts > 0], counts[counts > 0], shift)
