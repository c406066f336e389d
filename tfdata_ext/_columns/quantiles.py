"""The boundaries of equally full buckets, from one pass in bounded memory."""

import heapq
import itertools

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.statistics import flat_values

# With so many, a rank's standard error is at most 0.08% of the values.
_CAPACITY = 1 << 18


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    """Stands in for chance, so that no period of the data can meet that of the sample."""
    words = numbers.astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        words *= np.uint64(factor)
        words ^= words >> np.uint64(32)
    return (words >> np.uint64(1)).astype(np.int64)


class Quantiles:
    """Keeps one value of each `_stride` in a row, and every other one by rank when it is full.

    What it keeps follows from the values and their order, and not from the batches.
    """

    def __init__(self, dtype: tf.DType) -> None:
        """`dtype` is the column's, though its values come as floats, with NaN for null."""
        self._dtype = dtype
        self._sample, self._size = np.empty(_CAPACITY), 0
        self._stride = 1
        # Counted in values, nulls too: those so far, and the start of the next stride.
        self._seen = self._start = 0
        self._least, self._greatest = np.inf, -np.inf

    def add(self, batch: tf.Tensor | tf.RaggedTensor) -> None:
        values = flat_values(batch)
        self._least = np.fmin(self._least, np.fmin.reduce(values, initial=np.nan), dtype=float)
        self._greatest = np.fmax(
            self._greatest, np.fmax.reduce(values, initial=np.nan), dtype=float
        )
        first, self._seen = self._seen, self._seen + len(values)
        while True:
            starts = np.arange(self._start, self._seen, self._stride)
            picks = starts + (_scrambled(starts) & self._stride - 1) if self._stride > 1 else starts
            picked = values[picks[: np.searchsorted(picks, self._seen)] - first]
            kept = np.flatnonzero(~np.isnan(picked))[: _CAPACITY - self._size]
            self._sample[self._size : self._size + len(kept)] = picked[kept]
            self._size += len(kept)
            if self._size < _CAPACITY:
                self._start += len(picked) * self._stride
                return
            self._start += int(kept[-1] + 1) * self._stride
            self._size, self._stride = _CAPACITY // 2, self._stride * 2
            self._sample[: self._size] = np.sort(self._sample)[::2]

    def is_empty(self) -> bool:
        return self._size == 0

    def boundaries(self, count: int) -> list[float]:
        # The sample may lack the ends, and a full bucket there still has to leave them out.
        ends = [self._least, self._greatest]
        values, counts = np.unique(np.append(self._sample[: self._size], ends), return_counts=True)
        counts = counts.astype(np.float64)
        np.subtract.at(counts, [0, -1], 1 if self._stride == 1 else 1 - 1 / self._stride)
        is_alone = _alone(counts, count)
        return [
            self._as_written(min(self._after(values[cut - 1]), values[cut]))
            if is_alone[cut - 1] and not is_alone[cut]
            else self._as_written(values[cut])
            for cut in _cuts(counts, is_alone, count)
        ]

    def _after(self, value: float) -> float:
        """The next value that the column can hold."""
        if not self._dtype.is_floating:
            return max(value + 1, np.nextafter(value, np.inf))
        if value == 0:  # TensorFlow takes any smaller number for 0.
            return float(np.finfo(np.float32).tiny)
        kind = np.float64 if self._dtype == tf.float64 else np.float32
        return float(np.nextafter(kind(value), kind(np.inf)))

    def _as_written(self, value: float) -> float:
        """A float32 of 0.1 is above 0.1, which a request has, and both need the same bucket."""
        if self._dtype != tf.float32:
            return float(value)
        return min(float(value), float(str(np.float32(value))))


def _run_starts(is_alone: np.ndarray) -> np.ndarray:
    """A run is one value that is alone in its bucket, or all the values between two of those."""
    return np.flatnonzero(np.append(True, is_alone[1:] | is_alone[:-1]))


def _alone(counts: np.ndarray, buckets: int) -> np.ndarray:
    """The values that fill a bucket, once the fuller ones have theirs."""
    order = np.argsort(-counts, kind="stable")[:buckets]
    rest = counts.sum() - np.cumsum(counts[order]) + counts[order]
    fills = counts[order] * (buckets - np.arange(len(order))) >= rest * (1 - 1e-9)
    full = order[np.logical_and.accumulate(fills)].tolist()
    is_alone = np.zeros(len(counts), bool)
    is_alone[full] = True
    while len(_run_starts(is_alone)) > buckets:
        is_alone[full.pop()] = False
    return is_alone


def _cuts(counts: np.ndarray, is_alone: np.ndarray, buckets: int) -> list[int]:
    """For each bucket but the first, the index of its least value."""
    runs = list(itertools.pairwise([*_run_starts(is_alone).tolist(), len(counts)]))
    ranks = np.append(0, np.cumsum(counts))
    # Each further bucket goes to the run whose buckets are the fullest.
    shares = [1] * len(runs)
    fullest = [(ranks[a] - ranks[b], run) for run, (a, b) in enumerate(runs) if b - a > 1]
    heapq.heapify(fullest)
    for _ in range(min(buckets, len(counts)) - len(runs)):
        run = heapq.heappop(fullest)[1]
        (start, stop), shares[run] = runs[run], shares[run] + 1
        if shares[run] < stop - start:
            heapq.heappush(fullest, ((ranks[start] - ranks[stop]) / shares[run], run))
    cuts: set[int] = set()
    for (start, stop), share in zip(runs, shares, strict=True):
        wanted = np.linspace(ranks[start], ranks[stop], share + 1)[1:-1]
        above = np.searchsorted(ranks, wanted)
        nearest = above - (wanted - ranks[above - 1] < ranks[above] - wanted)
        cuts.update([start, *np.clip(nearest, start + 1, stop - 1).tolist()])
    return sorted(cuts - {0})
