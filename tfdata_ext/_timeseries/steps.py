"""Steps of one length. Each series has its own grid, which runs through its first time."""

from typing import Any

import numpy as np

from tfdata_ext._timeseries.periods import PeriodTimes
from tfdata_ext._timeseries.times import Times


class Frequency:
    """Steps of a whole number of ticks. Times are in the units of `Times.values`.

    Attributes:
        step: The length of a step, or its mean.
        tolerance: How far a time may lie from a step and still be on it.
        is_exact: Whether `times` gives each stored time back.
        advice: What to do about a time that is off the grid.
    """

    tolerance: float = 0
    is_exact = True
    advice = "Round the times, or pass a finer freq."

    def __init__(self, step: Any) -> None:
        self.step = step

    def anchors(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """For each series, which begins at one of these sorted rows, what fixes its grid."""
        return values[starts]

    def steps(
        self, values: np.ndarray, anchors: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each time its steps since its series' first, and the times that are off the grid."""
        elapsed = np.repeat(anchors, lengths)
        # The distance between two int64 times may need all 64 bits.
        elapsed = np.subtract(values, elapsed, out=elapsed).view(np.uint64)
        if self.step == 1:
            return elapsed, np.zeros(0, np.int64)
        steps = elapsed // np.uint64(self.step)
        return steps, np.flatnonzero(steps * np.uint64(self.step) != elapsed)

    def times(self, anchors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return anchors + (steps * self.step).astype(anchors.dtype)

    def estimate(self, anchors: np.ndarray, bound: float) -> np.ndarray:
        """About how many steps of each series come up to `bound`, as floats."""
        firsts = self.times(anchors, np.zeros(len(anchors), np.int64))
        return np.floor((float(bound) - firsts.astype(np.float64)) / self.step) + 1

    def count(self, anchors: np.ndarray, bound: float, most: Any, includes: bool) -> np.ndarray:
        """How many of each series' first `most` steps lie before `bound`, or also at it."""

        def is_inside(steps: np.ndarray) -> np.ndarray:
            times = self.times(anchors, np.clip(steps, 0, np.maximum(most - 1, 0)))
            return times <= bound + self.tolerance if includes else times < bound - self.tolerance

        counts = np.clip(np.nan_to_num(self.estimate(anchors, bound)), 0, most).astype(np.int64)
        while (is_over := (counts > 0) & ~is_inside(counts - 1)).any():
            counts -= is_over
        while (is_under := (counts < most) & is_inside(counts)).any():
            counts += is_under
        return counts


def repeated(steps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Whether a time is on the same step as the one before it in its series."""
    is_repeat = np.append(False, steps[1:] == steps[:-1])
    is_repeat[np.cumsum(lengths) - lengths] = False
    return is_repeat


class FloatSteps(Frequency):
    is_exact = False

    def __init__(self, step: float, times: Times) -> None:
        super().__init__(step)
        self.tolerance = times.tolerance(step)

    def steps(
        self, values: np.ndarray, anchors: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(invalid="ignore", over="ignore"):  # An infinite time is off the grid.
            elapsed = values - np.repeat(anchors, lengths)
            steps = np.rint(elapsed / self.step)
            is_on = np.abs(elapsed - steps * self.step) <= self.tolerance
        return steps, np.flatnonzero(~is_on | repeated(steps, lengths))


class PeriodSteps(Frequency):
    def __init__(self, count: int, times: PeriodTimes) -> None:
        super().__init__(count * times.mean_ticks)
        self._numbers, self._times = Frequency(count), times

    def anchors(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return self._times.numbers_of(values[starts])

    def steps(
        self, values: np.ndarray, anchors: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._numbers.steps(self._times.numbers_of(values), anchors, lengths)

    def times(self, anchors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self._times.starts_of(self._numbers.times(anchors, steps))
