"""Periods and text as times, against pandas."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_ext as tfe
from tests.helpers import elements

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::FutureWarning")

FREQUENCIES = [
    *("Y", "Y-JUN", "2Y", "Q", "Q-MAR", "Q-NOV", "M", "3M", "W", "W-WED", "W-SAT", "B", "D", "2D"),
    *("h", "6h", "min", "15min", "s", "ms", "us", "ns"),
]


def labels(source, **options):
    dataset = tfe.TimeseriesDataset(source, "x", "x", size=1, time="t", **options)
    return [label for _, label in elements(dataset)]


def periods(frequency, start="2018", count=6):
    times = pd.period_range(start, periods=count, freq=frequency)
    return pd.DataFrame({"t": times, "x": range(count)})


def unregistered(frame, in_field):
    """The table as pyarrow reads it in a process where pandas has not registered its types."""
    metadata = {
        "ARROW:extension:name": "pandas.period",
        "ARROW:extension:metadata": json.dumps({"freq": frame.t.array.freqstr}),
    }
    schema = pa.schema(
        [pa.field("t", pa.int64(), metadata=metadata if in_field else None), ("x", pa.int64())],
        None if in_field else pa.table(frame).schema.metadata,
    )
    return pa.table([frame.t.array.asi8, frame.x.to_numpy()], schema=schema)


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_periods_are_times_in_bounds_gaps_and_keys(frequency, tmp_path):
    frame = periods(frequency, "1969-12-30" if len(frequency) % 2 else "2020-02-27", 9).drop(6)
    frame.set_index("t").to_parquet(tmp_path / "a.parquet")
    cut, steps = frame.t[4], frame.t.dt.start_time.diff()
    for source in (frame[::-1], tmp_path, unregistered(frame, True), unregistered(frame, False)):
        assert labels(source, label_range=(None, cut)) == [1, 2, 3]
        dataset = tfe.TimeseriesDataset(
            source, "x", "x", size=1, time="t", label_range=(cut.start_time, None)
        )
        assert dataset.keys().to_pandas().t.tolist() == frame.t[4:].tolist()
    assert labels(frame, max_gap=cut.freq.n) == [1, 2, 3, 4, 5, 8]
    gap = steps[1:5].min()
    assert labels(frame, max_gap=gap) == frame.x[steps <= gap].tolist()


@pytest.mark.parametrize(
    "frequency, bound, count",
    [("Y", "2022", 4), ("Q", "2018Q4", 3), ("M", "2018-03", 2), ("M", pd.Period("2018Q2"), 3)],
)
def test_periods_take_bounds_as_pandas_prints_them(frequency, bound, count):
    assert labels(periods(frequency), label_range=(None, bound)) == list(range(1, count))


@pytest.mark.parametrize(
    "frequency, bound, error, message",
    [
        ("Y", 2022, TypeError, "2022, which is ambiguous"),
        ("M", 201803, TypeError, "ambiguous"),
        ("D", 2018.0, TypeError, "ambiguous"),
        ("Y", "2020-07-01", ValueError, 'inside a period.*"2020-01-01" or "2021-01-01"'),
        ("D", "2018-01-03 12:00", ValueError, "inside a period"),
        ("Y", pd.Period("2020-05"), ValueError, "inside a period"),
        ("Q-MAR", "2019Q1", ValueError, "fiscal"),
    ],
)
def test_ambiguous_bounds_of_periods_are_refused(frequency, bound, error, message):
    with pytest.raises(error, match=message):
        labels(periods(frequency), label_range=(None, bound))


def test_a_number_that_can_only_be_an_ordinal_is_read_with_a_warning():
    with pytest.warns(UserWarning, match="period from 2021-01-01"):
        assert labels(periods("Y"), label_range=(None, pd.Period("2021").ordinal)) == [1, 2]


def test_periods_of_two_frequencies_are_refused(tmp_path):
    for frequency in "MQ":
        pq.write_table(pa.table(periods(frequency)), tmp_path / f"{frequency}.parquet")
    with pytest.raises(ValueError, match=r"periods of M in .* but periods of Q-DEC in"):
        labels(tmp_path)


def test_a_repeated_period_is_shown_as_a_time():
    with pytest.raises(ValueError, match="repeats the time 2018-02-01"):
        labels(periods("M").iloc[[0, 1, 1]])


def text_table(texts):
    return pa.table({"t": texts, "x": range(len(texts))}).take(np.arange(len(texts))[::-1])


AUTUMN = pd.date_range("2024-10-27 01:30", periods=6, freq="30min", tz="Europe/Berlin")


@pytest.mark.parametrize(
    "texts",
    [
        [time.isoformat() for time in AUTUMN],
        [time.isoformat(" ", "minutes") for time in AUTUMN],
        list(AUTUMN.strftime("%Y-%m-%dT%H:%M:%S%z")),
        ["2024-01-01T09:00:00Z", "2024-01-01T09:00:00.000000001Z", "2024-01-01T05:00:00-05:00"],
        ["1500-01-02T00:30+05:30", "1500-01-01T20:00Z", "1500-01-01T19:00-03"],
    ],
)
def test_text_with_offsets_is_in_time_order(texts):
    assert labels(text_table(texts)) == list(range(1, len(texts)))
    keys = tfe.TimeseriesDataset(text_table(texts), "x", size=1, time="t").keys()
    assert keys["t"].to_pylist() == texts


def test_bounds_and_gaps_of_text_with_offsets():
    table = text_table([time.isoformat() for time in AUTUMN])
    for bound in ("2024-10-27T02:00+01:00", "2024-10-27T01:00Z", AUTUMN[3]):
        assert labels(table, label_range=(bound, None)) == [3, 4, 5]
    assert labels(table, label_range=("2024-10", "2024-10-27T03")) == [1, 2, 3, 4]
    assert labels(table.take([0, 1, 3, 4]), max_gap=datetime.timedelta(minutes=30)) == [2, 5]
    with pytest.raises(ValueError, match="passes twice"):
        labels(table, label_range=("2024-10-27T02:15", None))
    with pytest.raises(ValueError, match="repeats the time"):
        labels(text_table(["2024-01-01T01:00+01:00", "2024-01-01T00:00Z"]))


@pytest.mark.parametrize(
    "texts",
    [
        ["20241027T0230+0200", "20241027T0200+0100"],
        ["2024-10-27 02:30 +02:00", "2024-10-27 02:00 +01:00"],
        ["2024-01-01T09:00", "2024-01-01 10:00"],
        ["2024/01/01", "2024-01-02"],
        ["2024-01-01 09:00 UTC", "2024-01-01 10:00 UTC"],
        ["2024-01-01", "2024-01-01 10:00", "2024-01-01 10:00:00.5"],
        ["2023Q4", "2024Q1"],
        ["2024-01-29/2024-02-04", "2024-02-05/2024-02-11"],
        ["2024-02-30", "2024-03-01"],
        ["09:00", "09:00:01"],
        ["day_009", "day_010"],
    ],
)
def test_text_that_tells_its_order(texts):
    assert labels(text_table(texts)) == list(range(1, len(texts)))


@pytest.mark.parametrize(
    "texts",
    [
        ["12/25/2020", "01/01/2021"],
        ["31.01.24"],
        ["2024-1-31"],
        ["Jan 2024"],
        ["Jan01", "Feb01"],
        ["9:00"],
        ["9", "10"],
        ["d_9", "d_10"],
        ["2024-01-31 01:00 PM"],
        ["02:00+02:00", "02:00+01:00"],
        ["2024-10-27 02:30 CEST", "2024-10-27 02:00 CET"],
        ["2024-10-27T02:30+02:00", "2024-10-27T02:00"],
        ["30012024", "31012024", "01022024"],
        ["300124", "310124", "010224"],
        ["12302023", "12312023", "01012024"],
    ],
)
def test_text_that_may_not_sort_as_time_is_refused(texts):
    with pytest.raises(ValueError, match=r"time order\. Parse it first, as by pandas.to_datetime"):
        labels(text_table(texts))


def test_a_bound_in_another_form_than_the_text():
    days = text_table(["2024-04-29", "2024-04-30", "2024-05-02"])
    for bound in ("2024-05-02", "2024-05", "2024/05/02", "2024-05-02T00:00"):
        assert labels(days, label_range=(None, bound)) == [1]
    with pytest.raises(ValueError, match=r"'2024-5-2'\. Write it as"):
        labels(days, label_range=(None, "2024-5-2"))
    with pytest.raises(ValueError, match="such as '2023Q4'"):
        labels(text_table(["2023Q4", "2024Q1"]), label_range=(None, "2024-01"))
