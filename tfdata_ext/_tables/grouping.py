"""Sorts rows by key, and each key's by time, as the kernels do for a history."""

import ctypes
from typing import NamedTuple

import numpy as np

from tfdata_ext._base import bridge, interruptible

MAX_GROUPED_ROWS = 2_000_000_000  # As kMaxGroupedRows in the kernels.


class Groups(NamedTuple):
    """The rows of key `k` are `order[starts[k] : starts[k + 1]]`."""

    order: np.ndarray
    starts: np.ndarray


def _sortable(times: np.ndarray) -> np.ndarray:
    if times.dtype == np.uint64:
        return (times ^ np.uint64(1 << 63)).view(np.int64)
    return np.ascontiguousarray(times, np.float64 if times.dtype.kind == "f" else np.int64)


def group_rows(keys: np.ndarray, times: np.ndarray | None = None) -> Groups:
    """`keys` count from 0, and a row with a negative one is left out. Ties keep their order."""
    if len(keys) > MAX_GROUPED_ROWS:
        raise ValueError(
            f"There are {len(keys):,} rows to sort by key, and the limit is {MAX_GROUPED_ROWS:,}. "
            "Choose fewer, by filter."
        )
    keys = np.ascontiguousarray(keys, np.int32)
    times = None if times is None else _sortable(times)
    key_count = int(keys.max(initial=-1)) + 1
    order, starts = np.empty(len(keys), np.int64), np.empty(key_count + 1, np.int64)
    arguments = (
        keys.ctypes,
        None if times is None else times.ctypes,
        ctypes.c_bool(times is not None and times.dtype.kind == "f"),
        *map(ctypes.c_int64, (len(keys), key_count)),
        order.ctypes,
        starts.ctypes,
    )
    interruptible.call(lambda: bridge.call("group_rows", *arguments))
    return Groups(order[: starts[-1]], starts)
