"""Daily sales of many items, with missing days and short histories. `scale` shrinks the data."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import harness
from benchmarks.harness import Contender, shuffled_indices

SERIES = 30_000
DAYS = 1000
LAST_DAY = np.datetime64("2024-12-31")
SIZE, MIN_SIZE, LABEL_SIZE, SHIFT, BATCH = 128, 28, 28, 7, 256
# Peers are compared with ours on this many series.
_CHECKED_SERIES = 40
# Reindexing each group by itself takes the same time for each, so a part of them is timed.
_SLOW_PEER_SHARE = 10

SOLD = tfe.Scale("sold", per_window=True)
WITH_CALENDAR = tfe.Stack(["sold", tfe.Calendar("weekday"), tfe.Calendar("month")])


def sales(series: float) -> pa.Table:
    """Items of 100 to 1,000 days that lack a third of them, at levels from 1 to 1,000."""
    rng = np.random.default_rng(0)
    count = max(int(series), _SLOW_PEER_SHARE)
    ages = np.arange(DAYS, dtype=np.int16)[::-1]
    lengths = rng.integers(100, DAYS + 1, (count, 1))
    is_stored = (ages < lengths) & (rng.integers(0, 3, (count, DAYS), np.int8) > 0)
    is_stored |= (ages == lengths - 1) | (ages == 0)
    rows = is_stored.sum(axis=1)
    days = np.int32(LAST_DAY.astype(int)) - np.broadcast_to(ages, is_stored.shape)[is_stored]
    sold = np.repeat(10 ** rng.uniform(0, 3, count).astype(np.float32), rows)
    sold *= rng.random(len(sold), np.float32) * 2
    items = np.repeat(np.arange(count, dtype=np.int32), rows)
    return pa.table({"item": items, "day": pa.array(days, pa.date32()), "sold": np.ceil(sold)})


def windows(table: pa.Table, inputs: Any, labels: Any, **options: Any) -> tfe.TimeseriesDataset:
    return tfe.TimeseriesDataset(
        table,
        inputs,
        labels,
        size=SIZE,
        label_size=LABEL_SIZE,
        shift=SHIFT,
        by="item",
        time="day",
        freq="day",
        fill_nulls=True,
        batch_size=BATCH,
        **options,
    )


def with_calendar(table: pa.Table, **options: Any) -> tfe.TimeseriesDataset:
    return windows(table, WITH_CALENDAR, "sold", min_size=MIN_SIZE, **options)


def _reindex_each(frame: pd.DataFrame) -> tuple[pd.Series, pd.DatetimeIndex]:
    by_item = frame.set_index("day").groupby("item", sort=False)["sold"]
    sold = by_item.apply(lambda own: own.asfreq("D", fill_value=0))
    return sold, sold.index.get_level_values("day")


def _reindex_at_once(frame: pd.DataFrame) -> tuple[pd.Series, pd.DatetimeIndex]:
    """One index for all items, built from its codes, with no loop over them."""
    spans = frame.groupby("item", sort=False)["day"].agg(["min", "max"])
    days = pd.date_range(spans["min"].min(), spans["max"].max(), unit=frame["day"].dt.unit)
    firsts = days.get_indexer(spans["min"])
    lengths = days.get_indexer(spans["max"]) - firsts + 1
    day_codes = np.arange(lengths.sum()) + np.repeat(firsts - lengths.cumsum() + lengths, lengths)
    codes = [np.repeat(np.arange(len(spans)), lengths), day_codes]
    index = pd.MultiIndex([spans.index, days], codes, verify_integrity=False)
    sold = frame.set_index(["item", "day"])["sold"].reindex(index, fill_value=0)
    return sold, days[day_codes]


def _by_pandas(reindex: Callable, frame: pd.DataFrame) -> np.ndarray:
    """The rows to cut windows from. The time to cut the first batch is left out."""
    sold, days = reindex(frame)
    return np.stack([sold.to_numpy(), days.day_of_week, days.month], axis=1, dtype=np.float32)


def _compare(
    name: str, unit: str, contenders: list[Contender], counts: list[int], seconds: Callable
) -> list[dict]:
    """As `harness.measure`, for contenders that each have their own number of items."""
    turns = [[seconds(own.subject) for own in contenders] for _ in range(harness.REPEATS)]
    speeds = np.array(counts) / np.median(turns, axis=0)
    return harness.compare(name, unit, contenders, speeds.tolist())


def _check_rows(table: pa.Table) -> None:
    options = {"by": "item", "time": "day", "freq": "day", "fill_nulls": True}
    (rows,) = tfe.TimeseriesDataset(table, WITH_CALENDAR, size=1, batch_size=10**6, **options)
    for reindex in (_reindex_each, _reindex_at_once):
        theirs = _by_pandas(reindex, table.to_pandas(date_as_object=False))
        np.testing.assert_array_equal(rows[:, 0], theirs)


def measure_start(scale: float) -> list[dict]:
    """From the table, which pandas gets as a DataFrame, to the first batch."""
    _check_rows(sales(_CHECKED_SERIES))
    table = sales(SERIES * scale)
    frame = table.to_pandas(date_as_object=False)
    part = frame[frame["item"] <= frame["item"].max() // _SLOW_PEER_SHARE]
    contenders = [
        Contender(
            "tfe.TimeseriesDataset", lambda: next(iter(with_calendar(table, shuffle=True))), "ours"
        ),
        Contender("pandas groupby + reindex + calendar", lambda: _by_pandas(_reindex_each, part)),
        Contender(
            "pandas, one MultiIndex from codes",
            lambda: _by_pandas(_reindex_at_once, frame),
        ),
    ]
    counts = [len(frame), len(part), len(frame)]
    return _compare("panel_start", "rows", contenders, counts, harness.seconds)


def _gathered(table: pa.Table, is_shuffled: bool) -> tf.data.Dataset:
    """Each series follows its own padding, so that one gather serves inputs and labels."""
    sold, _ = _reindex_at_once(table.to_pandas(date_as_object=False))
    lengths, lead = np.bincount(sold.index.codes[0]), (SIZE - MIN_SIZE) // SHIFT * SHIFT
    ends = np.cumsum(lengths)
    values = tf.constant(np.insert(sold.to_numpy(), np.repeat(ends - lengths, lead), 0))
    offsets = [np.arange(0, lead + n - SIZE - LABEL_SIZE + 1, SHIFT) for n in lengths]
    firsts = ends - lengths + lead * np.arange(len(lengths))
    starts = np.concatenate([first + own for first, own in zip(firsts, offsets, strict=True)])
    paddings = np.maximum(lead - np.concatenate(offsets), 0)
    runs = tf.constant(np.column_stack([starts, paddings]), tf.int32)
    steps = tf.range(SIZE + LABEL_SIZE)
    masks = tf.constant(np.triu(np.ones((SIZE, SIZE), np.float32)))

    def cut(indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        own = tf.gather(runs, indices)
        inputs, labels = tf.split(tf.gather(values, own[:, :1] + steps), [SIZE, LABEL_SIZE], 1)
        count = tf.cast(SIZE - own[:, 1:], tf.float32)
        center = tf.reduce_sum(inputs, 1, keepdims=True) / count
        centered = (inputs - center) * tf.gather(masks, own[:, 1])
        variance = tf.reduce_sum(tf.square(centered), 1, keepdims=True) / count
        factor = tf.where(variance > 0, tf.math.rsqrt(variance), 1.0)
        return centered * factor, (labels - center) * factor

    indices = tf.data.Dataset.range(len(starts)).batch(BATCH)
    indices = shuffled_indices(len(starts), BATCH) if is_shuffled else indices
    return indices.map(cut, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def measure_windows(scale: float) -> list[dict]:
    """The peer scales in float32, so it agrees only within rounding."""
    small = sales(_CHECKED_SERIES)
    checked = windows(small, SOLD, SOLD, min_size=MIN_SIZE)
    for ours, theirs in zip(checked, _gathered(small, is_shuffled=False), strict=True):
        np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), atol=1e-4)

    table = sales(SERIES * scale)
    scaled = windows(table, SOLD, SOLD, min_size=MIN_SIZE, shuffle=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* gave no window")  # The items that need padding.
        plain = windows(table, "sold", "sold", shuffle=True)
    contenders = [
        Contender("tfe.TimeseriesDataset, padded and scaled", scaled, "ours"),
        Contender("tf.gather + scaling in a parallel map", _gathered(table, True)),
        Contender("our plain windows", plain, "limit"),
    ]
    counts = [len(scaled) * BATCH, len(scaled) * BATCH, len(plain) * BATCH]
    return _compare("panel_windows", "windows", contenders, counts, harness.consume)


MEASURES = [measure_start, measure_windows]
