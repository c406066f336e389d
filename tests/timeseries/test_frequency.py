"""The grid of `freq`, and `Calendar`, against pandas."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tfdata_ext as tfe
from tests.helpers import elements

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::FutureWarning")

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # pandas is retiring this frequency.
    BUSINESS_DAYS = pd.period_range("1969-12-26", periods=9, freq="B")
DAY = datetime.timedelta(days=1)


def grid(times, freq, inputs=None, **options):
    table = pa.table(pd.DataFrame({"t": times})) if isinstance(times, pd.Index) else {"t": times}
    inputs = tfe.Static(inputs or tfe.Observed())
    return tfe.TimeseriesDataset(table, inputs, size=1, time="t", freq=freq, **options)


def days_in(zone, start, **shifts):
    return pd.date_range(start, periods=9).tz_localize(zone, **shifts)


@pytest.mark.parametrize(
    "times, freq",
    [
        (days_in("Europe/Berlin", "2024-03-27"), "day"),
        (days_in("America/New_York", "2024-10-30 17:00"), "day"),
        (days_in("Australia/Lord_Howe", "2024-10-02"), "day"),
        (days_in("America/Sao_Paulo", "2017-10-12", nonexistent="shift_forward"), "day"),
        (days_in("America/Sao_Paulo", "2017-10-13", nonexistent="shift_forward"), "day"),
        (days_in("America/Sao_Paulo", "2017-10-15", nonexistent="shift_forward"), "day"),
        (days_in("Europe/Berlin", "2024-03-28 02:30", nonexistent=pd.Timedelta("1h")), "day"),
        (days_in("Europe/Berlin", "2024-10-24 02:30", ambiguous=False), "day"),
        (days_in("+05:30", "1969-12-28"), "day"),
        (pd.date_range("2024-03-01", periods=9, freq="W-TUE", tz="Europe/London"), "week"),
        (pd.date_range("2024-10-26 23:00", periods=9, freq="h", tz="Europe/Berlin"), DAY / 24),
        (pd.date_range("1900-02-25", periods=9, unit="s"), "day"),
        (pd.date_range("2000-02-25", periods=9, unit="ns"), np.timedelta64(1, "D")),
        (pd.date_range("2023-12", periods=9, freq="ME"), "month"),
        (pd.date_range("2023-02", periods=9, freq="ME", tz="Europe/Berlin"), "month"),
        (pd.date_range("1969-08", periods=9, freq="MS"), "month"),
        (pd.date_range("1968-01", periods=9, freq="QE"), "quarter"),
        (pd.date_range("1898", periods=9, freq="YE-FEB"), "year"),
        (pd.date_range("1966", periods=9, freq="YS-APR"), "year"),
        (pd.timedelta_range("-2h", periods=9, freq="30min"), DAY / 48),
        (pd.period_range("1969-08", periods=9, freq="M"), "month"),
        (pd.period_range("1968", periods=9, freq="Q-MAR"), "quarter"),
        (pd.period_range("2018", periods=9, freq="Y-JUN"), "year"),
        (pd.period_range("1969-12", periods=9, freq="W-WED"), "week"),
        (BUSINESS_DAYS, 1),
        (pd.period_range("2024", periods=9, freq="15min"), DAY / 96),
        (pd.Index(range(-20, 25, 5), dtype="int8"), 5),
        (pd.Index([*range(2**63, 2**63 + 18, 2)], dtype="uint64"), 2),
        (pd.Index(np.arange(9) / 4), 0.25),
    ],
)
def test_missing_steps_are_added_up_to_until(times, freq):
    stored = [0, 3, 4, 6]
    dataset = grid(times[stored], freq, until=times[7])
    assert elements(dataset) == [step in stored for step in range(8)]
    assert dataset.keys().to_pandas().t.tolist() == times[:8].tolist()
    assert dataset.latest().keys().to_pandas().t.tolist() == [times[8]]
    with pytest.warns(UserWarning, match="at which no series has a window"):
        chosen = grid(
            times[stored], freq, origins=times[[1, 2, 4, 5]], label_range=(times[2], times[5])
        )
    assert chosen.keys().to_pandas().t.tolist() == times[[2, 4]].tolist()


@pytest.mark.parametrize("arrow", [pa.date32(), pa.date64()])
def test_dates_keep_their_type_and_are_not_null_in_added_rows(arrow):
    dates = pa.array([datetime.date(2024, month, 1) - DAY for month in (2, 3, 4, 5)], arrow)
    dataset = grid(dates.take([0, 3]), "month", ("t", tfe.IsNull("t")), until="2024-05-30")
    assert dataset.keys()["t"].combine_chunks() == dates
    assert elements(dataset) == [(date.value, False) for date in dates]


@pytest.mark.parametrize("arrow", [pa.float64(), pa.float32(), pa.decimal128(3, 1)])
def test_fractional_steps_allow_for_rounding(arrow):
    stored = pa.array([decimal.Decimal(text) for text in ("0.1", "0.3", "0.7")]).cast(arrow)
    dataset = grid(stored, 0.1, until=0.7, label_range=(0.3, None))
    assert elements(dataset) == [True, False, False, False, True]
    assert dataset.keys()["t"].take([0, 4]).combine_chunks() == stored[1:]


def dates(*texts, zone=None):
    return pd.DatetimeIndex(texts, tz=zone)


@pytest.mark.parametrize(
    "times, freq, advice",
    [
        (pd.Index([0, 2, 5]), 2, "finer"),
        (pd.Index([0, 0.26]), 0.25, "finer"),
        (pd.Index([0, np.inf]), 1, "finer"),
        (dates("2024-01-01", "2024-01-09"), "week", "finer"),
        (dates("2024-01-01", "2024-01-02 01:00", zone="Europe/Berlin"), "day", "finer"),
        (dates("2024-03-30", "2024-04-02 02:00", zone="Europe/Berlin"), DAY, "finer"),
        (dates("2024-01-05", "2024-01-06"), "business_day", "Monday to Friday"),
        (dates("2024-01-07", "2024-01-08"), "business_day", "Monday to Friday"),
        (dates("2024-01-01", "2024-02-29"), "month", "one day of its month"),
        (dates("2024-01-31", "2024-02-28"), "month", "one day of its month"),
        (dates("2024-01-15", "2024-02-16"), "month", "one day of its month"),
        (dates("2024-01-01", "2024-03-01"), "quarter", "one day of its month"),
    ],
)
def test_a_time_off_the_grid_names_its_series(times, freq, advice):
    frame = pd.DataFrame({"k": "odd", "t": times, "x": 1.0})
    with pytest.raises(ValueError, match=f"off the grid .* series k='odd'.* at row .*{advice}"):
        tfe.TimeseriesDataset(frame, "x", size=1, by="k", time="t", freq=freq)


@pytest.mark.parametrize(
    "times, options",
    [
        (dates("1970-01-01", "2024-01-01"), {"freq": DAY / 86400}),
        (dates("2024-01-01"), {"freq": DAY / 86400, "until": "2200"}),
        (pd.Index([-(2**63), 2**63 - 1]), {"freq": 1}),
        (pd.Index([0, 1e300]), {"freq": 1}),
    ],
)
def test_a_gap_that_would_swell_the_table_is_refused(times, options):
    frame = pd.DataFrame({"k": "typo", "t": times, "x": 1.0})
    with pytest.raises(ValueError, match=r"limit of 100,000,000.*series k='typo'"):
        tfe.TimeseriesDataset(frame, "x", size=1, by="k", time="t", **options)


def test_max_gap_splits_before_rows_are_added():
    dataset = grid(np.array([0, 4, 10**15 + 1, 10**15 + 5]), 2, max_gap=4)
    assert elements(dataset) == [True, False, True] * 2


@pytest.mark.parametrize(
    "times, options, error, message",
    [
        (dates("2024"), {"freq": "D"}, ValueError, "'quarter', 'year'.*got 'D'"),
        (dates("2024"), {"freq": 1}, TypeError, "must be a timedelta"),
        (dates("2024"), {"freq": -DAY}, ValueError, "positive"),
        (dates("2024"), {"freq": True}, TypeError, "got True"),
        (dates("2024"), {"freq": np.timedelta64(1, "M")}, ValueError, '"month"'),
        (dates("2024"), {"freq": None, "until": "2025"}, ValueError, "pass freq="),
        (dates("2024"), {"freq": "day", "until": "2023"}, ValueError, "begins after until"),
        (dates("2024"), {"freq": "day", "until": 5}, TypeError, "until must hold"),
        (dates("2024").as_unit("ns"), {"freq": "year", "until": "9999"}, ValueError, "beyond"),
        (np.array(["2024"], "M8[D]"), {"freq": DAY / 2}, ValueError, "whole number of days"),
        (np.arange(2), {"freq": "day"}, TypeError, "must be a number"),
        (np.arange(2), {"freq": 0.5}, ValueError, "whole number"),
        (np.arange(2.0), {"freq": 1, "until": np.nan}, ValueError, "until=nan"),
        (np.array(["2024-W01"]), {"freq": "day"}, ValueError, "freq needs dates.*'2024-W01'"),
        (pd.PeriodIndex(["2024"], freq="M"), {"freq": "day"}, ValueError, "whole number"),
        (np.arange(2), {"freq": 1, "inputs": tfe.Calendar("day")}, ValueError, "needs dates"),
    ],
)
def test_errors(times, options, error, message):
    with pytest.raises(error, match=message):
        grid(times, **options)


@pytest.mark.parametrize("freq", [None, DAY / 1440 * 977])
@pytest.mark.parametrize("start, zone", [("1967-12-20", None), ("2019-12-20", "Europe/Berlin")])
def test_calendars_equal_pandas(start, zone, freq):
    times = pd.date_range(start, periods=1200, freq="977min", tz=zone)
    iso = times.isocalendar()
    weeks = [datetime.date(year, 12, 28).isocalendar().week for year in iso.year]
    cycles = {
        "minute": (times.minute, 0, 60),
        "hour": (times.hour, 0, 24),
        "weekday": (times.day_of_week, 0, 7),
        "day": (times.day, 1, times.days_in_month),
        "day_of_year": (times.day_of_year, 1, 365 + times.is_leap_year),
        "week": (iso.week.to_numpy(int), 1, np.array(weeks)),
        "month": (times.month, 1, 12),
        "quarter": (times.quarter, 1, 4),
    }
    inputs = (
        [tfe.Calendar(field) for field in [*cycles, "year"]],
        [tfe.Calendar(field, cyclic=True) for field in cycles],
    )
    stored = times[[0, 5, -1]] if freq else times
    ((plain, cyclic),) = grid(stored, freq, inputs, batch_size=2000).as_numpy_iterator()
    assert plain["year"].dtype == np.int64 and plain["year"].tolist() == times.year.tolist()
    for field, (values, first, length) in cycles.items():
        assert plain[field].tolist() == values.tolist()
        angles = np.asarray(2 * np.pi * (values - first) / length)
        assert cyclic[field].dtype == np.float32
        np.testing.assert_allclose(cyclic[field].T, [np.sin(angles), np.cos(angles)], atol=1e-6)


def test_the_calendar_of_dates_and_periods_is_that_of_their_start():
    inputs = (tfe.Calendar("month"), tfe.Calendar("weekday"), tfe.Calendar("hour"))
    for times in (pd.period_range("1969-12", periods=2, freq="M"), np.array([-1, 0], "M8[M]")):
        assert elements(grid(times, "month", inputs)) == [(12, 0, 0), (1, 3, 0)]
