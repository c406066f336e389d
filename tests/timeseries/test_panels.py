"""Every window, label, mask and key of random panels, against a plain pandas construction."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfdata_ext as tfe

# For each kind of time: the steps, `freq`, and what `max_gap` is counted in.
CLOCKS = {
    "days over a clock change": (
        pd.date_range("2024-03-20", periods=40, freq="D", tz="Europe/Berlin"),
        "day",
        pd.Timedelta(days=1),
    ),
    "hours over a clock change": (
        pd.date_range("2024-11-02 12:00", periods=40, freq="h", tz="America/New_York"),
        pd.Timedelta(hours=1),
        pd.Timedelta(hours=1),
    ),
    "a leap day": (pd.date_range("2024-02-10", periods=40), "day", pd.Timedelta(days=1)),
    "weeks": (pd.date_range("1969-09-01", periods=40, freq="W"), "week", pd.Timedelta(days=7)),
    "month ends": (pd.date_range("1967-11", periods=40, freq="ME"), "month", pd.Timedelta(days=31)),
    "quarters": (
        pd.date_range("1965-02 09:00", periods=40, freq="QS-FEB", tz="Asia/Tokyo"),
        "quarter",
        pd.Timedelta(days=92),
    ),
}
KEYS = ["a", "b", "c", "d"]


@dataclasses.dataclass
class Case:
    frame: pd.DataFrame
    steps: pd.DatetimeIndex
    has_labels: bool
    has_future: bool
    options: dict

    def __getattr__(self, name):
        return self.options[name]


def random_case(seed):
    rng = np.random.default_rng(seed)

    def maybe(chance, value):
        return value if rng.random() < chance else None

    def number(low, high):
        return int(rng.integers(low, high + 1))

    steps, freq, unit = list(CLOCKS.values())[seed % len(CLOCKS)]
    pieces = []
    for key in KEYS:
        own = np.arange(number(0, 12), number(14, 32))
        own = own[(rng.random(len(own)) < 0.7) | (own == own[0])]
        sold = rng.choice([0, 1e9]) + rng.integers(0, 4, len(own))
        sold[(rng.random(len(own)) < 0.08) | (own > own[-1] - number(0, 4))] = np.nan
        price = np.where(rng.random(len(own)) < 0.05, np.nan, own)
        pieces.append(
            pd.DataFrame({"k": key, "t": steps[own], "sold": sold, "price": price, "shelf": own})
        )
    frame = pd.concat(pieces).sample(frac=1, random_state=seed).reset_index(drop=True)
    size, freq = number(1, 6), maybe(0.75, freq)
    options = {
        "size": size,
        "shift": number(1, 3),
        "stride": maybe(0.3, 2) or 1,
        "label_size": number(1, 3),
        "label_offset": number(0, size + 1) if rng.random() < 0.3 else size,
        "min_size": maybe(0.6, number(1, size)),
        "freq": freq,
        "until": maybe(0.4, steps[number(10, 28)]) if freq else None,
        "max_gap": maybe(0.3, unit * 2.5),
        "origins": maybe(0.3, [steps[number(5, 25)] for _ in range(4)]),
        "label_range": (maybe(0.25, steps[number(0, 15)]), maybe(0.25, steps[number(15, 30)])),
        "ffill": rng.random() < 0.4,
        "fill_nulls": rng.random() < 0.4,
        "skip_nulls": rng.random() < 0.3,
    }
    return Case(frame, steps, rng.random() < 0.8, rng.random() < 0.7, options)


def series_of(case, rows):
    """A key's series, each with a row for every step, and the time at which its history ends."""
    rows = rows.sort_values("t").set_index("t").assign(observed=True)
    end = rows.sold.last_valid_index() if case.has_labels else rows.index[-1]
    end = case.until or end
    if end is None and case.freq:
        return [], None
    is_start = rows.index.to_series().diff() > (case.max_gap or pd.Timedelta(days=9999))
    if case.freq:
        is_start &= rows.index <= end
    series = [own for _, own in rows.groupby(is_start.cumsum())]
    for number, own in enumerate(series):
        if case.freq:
            stored_until, step = own.index[-1], case.steps.freq
            last = case.steps[-1] + 12 * step if number == len(series) - 1 else stored_until
            own = own.reindex(pd.date_range(own.index[0], last, freq=step))
            own = own.assign(observed=own.observed.notna(), shelf=own.shelf.ffill())
            own["is_history"] = own.index <= end
            own["is_planned"] = own.index <= max(stored_until, end)
        else:
            own = own.assign(is_history=True, is_planned=True)
        own["was_null"] = own.sold.isna()
        values = own[["sold", "price"]]
        values = values.ffill() if case.ffill else values
        own["planned_price"] = values.price.fillna(-1)
        own[["sold", "price"]] = values.fillna(0) if case.fill_nulls else values
        is_null = own.price.isna() | own.sold.isna()
        own["is_skipped"] = case.skip_nulls & is_null & own.is_history
        series[number] = own
    return series, end


def element_of(case, key, rows, first, start, with_labels, key_step):
    """The window that starts at `start` of a series, of which the rows from `first` count."""
    inputs = start + np.arange(case.size) * case.stride
    labels = start + (case.label_offset + np.arange(case.label_size)) * case.stride
    past = rows.iloc[inputs[inputs >= first]]
    known = past.sold.dropna()
    center, scale = (known.mean(), known.std(ddof=0) or 1) if len(known) else (0, 1)

    def scaled(own):
        return ((own.sold - center) / scale).fillna(0).to_numpy()

    def padded(values):
        values = np.asarray(values)
        return np.pad(values, [(case.size - len(past), 0)] + [(0, 0)] * (values.ndim - 1))

    weekday = 2 * np.pi * past.index.day_of_week / 7
    stack = [past.price, scaled(past), past.observed, np.sin(weekday), np.cos(weekday)]
    element = {
        "stack": padded(np.column_stack([*stack, past.was_null]).astype(float)),
        "sold": padded(scaled(past)),
        "observed": padded(past.observed),
        "name": padded(np.full(len(past), KEYS.index(key) + 2)),
        "shelf": past.shelf.iloc[-1],
    }
    if case.has_future:
        ahead = rows.iloc[labels]
        element["ahead"] = {
            "price": ahead.planned_price.to_numpy(),
            "day": ahead.index.day.to_numpy(),
        }
    if with_labels:
        element = (element, (scaled(rows.iloc[labels]), rows.observed.iloc[labels].to_numpy()))
    at = start + key_step * case.stride
    return element, (key, rows.index[at] if at < len(rows) else pd.NaT, center, scale)


def fits(case, first, start):
    inputs = start + np.arange(case.size) * case.stride
    has_label_rows = case.has_labels or case.has_future
    if has_label_rows and start + case.label_offset * case.stride < first:
        return False
    return np.sum(inputs >= first) >= (case.min_size or case.size)


def runs_of(rows):
    numbers = pd.Series(range(len(rows)))[~rows.is_skipped.to_numpy()]
    return [
        (own.iloc[0], own.iloc[-1]) for _, own in numbers.groupby(numbers.diff().ne(1).cumsum())
    ]


def training_windows(case, key, series):
    low, high = case.label_range
    key_step = case.label_offset if case.has_labels else case.size - 1
    for rows in series:
        times, is_history = list(rows.index), rows.is_history.to_numpy()
        is_future = is_history if case.has_labels else rows.is_planned.to_numpy()
        for first, last in runs_of(rows):
            for start in range(first - 20, last + 1):
                inputs = start + np.arange(case.size) * case.stride
                labels = start + (case.label_offset + np.arange(case.label_size)) * case.stride
                end = max(inputs[-1], labels[-1] if case.has_labels or case.has_future else 0)
                if end > last or not fits(case, first, start):
                    continue
                if not is_history[inputs[-1]] or not is_future[end]:
                    continue
                bounded = labels if case.has_labels else [max(start, first), end]
                if (low and times[bounded[0]] < low) or (high and times[bounded[-1]] >= high):
                    continue
                if case.origins:
                    is_chosen = times[start + key_step * case.stride] in case.origins
                else:
                    is_chosen = (start - first) % case.shift == 0
                if is_chosen:
                    yield element_of(case, key, rows, first, start, case.has_labels, key_step)


def latest_window(case, key, series, end):
    for rows in (rows for rows in series if end in rows.index):
        at = rows.index.get_loc(end)
        start = at - (case.size - 1) * case.stride
        last_label = start + (case.label_offset + case.label_size - 1) * case.stride
        for first, last in runs_of(rows):
            has_future = not case.has_future or last_label < len(rows)
            if first <= at <= last and fits(case, first, start) and has_future:
                yield element_of(case, key, rows, first, start, False, case.label_offset)


def make(case, **options):
    sold = tfe.Scale("sold", per_window=True)
    weekday = tfe.Calendar("weekday", cyclic=True)
    inputs = {
        "stack": tfe.Stack(["price", sold, tfe.Observed(), weekday, tfe.IsNull("sold")]),
        "sold": sold,
        "observed": tfe.Observed(),
        "name": tfe.Category("k", KEYS),
        "shelf": tfe.Static("shelf"),
    }
    if case.has_future:
        inputs["ahead"] = tfe.Future([tfe.Column("price", fill=-1), tfe.Calendar("day")])
    labels = (sold, tfe.Observed()) if case.has_labels else None
    return tfe.TimeseriesDataset(
        case.frame, inputs, labels, by="k", time="t", **case.options, **options
    )


def assert_gives(dataset, expected):
    (batch,) = dataset.batch(10_000).as_numpy_iterator()
    elements, keys = zip(*expected, strict=True)
    wanted = tf.nest.map_structure(lambda *own: np.stack(own), *elements)
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), batch, wanted)
    given = dataset.keys().to_pandas()
    wanted = pd.DataFrame(keys, columns=["k", "t", "sold_center", "sold_scale"])
    assert list(given) == list(wanted) and len(dataset) == len(wanted)
    assert given.k.tolist() == wanted.k.tolist() and given.t.tolist() == wanted.t.tolist()
    np.testing.assert_allclose(given.iloc[:, 2:], wanted.iloc[:, 2:], rtol=0, atol=1e-6)


@pytest.mark.parametrize("seed", range(48))
def test_equals_pandas(seed):
    case = random_case(seed)
    panel = {key: series_of(case, rows) for key, rows in case.frame.groupby("k", sort=False)}
    windows = [own for key in panel for own in training_windows(case, key, panel[key][0])]
    latest = [own for key in panel for own in latest_window(case, key, *panel[key])]

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        if not windows:
            with pytest.raises(ValueError, match="no window"):
                make(case)
            return
        dataset = make(case)
        assert_gives(dataset, windows)
        if latest:
            assert_gives(dataset.latest(), latest)
        else:
            with pytest.raises(ValueError, match="no window"):
                dataset.latest()
    said = " ".join(str(own.message) for own in seen)
    lost = len(KEYS) - len({key[0] for _, key in windows})
    assert (f"{lost} of 4 series gave no window" in said) if lost else "gave no" not in said
    assert ("latest() has no window" in said) == (0 < len(latest) < len(KEYS))
