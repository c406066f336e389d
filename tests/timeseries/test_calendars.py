"""Zones, written dates and the calendars that people keep, against pandas and zoneinfo."""

import datetime
import io
import zoneinfo

import fastparquet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DAY, HOUR = datetime.timedelta(days=1), datetime.timedelta(hours=1)
ROME = pd.date_range("2024-03-27", periods=9, tz="Europe/Rome")
STORED = [0, 1, 3, 4, 6, 8]
FIELDS = (tfe.Observed(), tfe.Calendar("day"), tfe.Calendar("hour"))


def rows(source, inputs=FIELDS, **options):
    return tfe.TimeseriesDataset(source, tfe.Static(inputs), size=1, time="t", **options)


def fields_of(times, stored=STORED):
    return [(step in stored, time.day, time.hour) for step, time in enumerate(times)]


def frame_of(times):
    return pd.DataFrame({"t": times, "x": range(len(times))})


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False, **options)))


def write_as_utc(frame, path):
    table = pa.table(frame)
    table = table.set_column(0, "t", table["t"].cast(pa.timestamp("us", "UTC")))
    pq.write_table(table, path)


WRITERS = {
    "spark": lambda frame, path: frame.to_parquet(path, flavor="spark", index=False),
    "fastparquet": lambda frame, path: fastparquet.write(str(path), frame, write_index=False),
    "index": lambda frame, path: fastparquet.write(str(path), frame.set_index("t")),
    "utc": write_as_utc,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_zone_that_only_pandas_names(writer, tmp_path):
    for name, stored in enumerate([STORED[:3], STORED[3:]]):
        WRITERS[writer](frame_of(ROME[stored]), tmp_path / f"{name}.parquet")
    assert pd.read_parquet(tmp_path).reset_index().t.tolist() == ROME[STORED].tolist()
    for source in (tmp_path, pq.read_table(tmp_path)):
        assert elements(rows(source, freq="day")) == fields_of(ROME)
        later = rows(source, label_range=("2024-03-31", None))
        assert later.keys().to_pandas().t.tolist() == ROME[[4, 6, 8]].tolist()


def test_a_file_without_the_metadata_has_the_zone_of_the_others(tmp_path):
    write_as_utc(frame_of(ROME[:4]), tmp_path / "a")
    write({"t": pa.array(ROME[4:].tz_convert("UTC").as_unit("us"))}, tmp_path / "b")
    assert elements(rows(tmp_path, tfe.Calendar("day"))) == ROME.day.tolist()


@pytest.mark.parametrize("form", ["delta", "naive", "other zone", "text", "text with Z"])
def test_tz_gives_the_clock_of_times_that_were_stored_as_utc(form, tmp_path):
    utc = ROME[STORED].tz_convert("UTC")
    source = {
        "delta": tmp_path,
        "naive": frame_of(utc.tz_localize(None)),
        "other zone": frame_of(utc.tz_convert("Asia/Tokyo")),
        "text": frame_of(utc.strftime("%Y-%m-%d %H:%M")),
        "text with Z": frame_of(utc.strftime("%Y-%m-%dT%H:%MZ")),
    }[form]
    if form == "delta":
        import deltalake

        deltalake.write_deltalake(tmp_path, frame_of(ROME[STORED]))
        with pytest.raises(ValueError, match=r"off the grid.*pass tz="):
            rows(source, freq="day")
    assert elements(rows(source, freq="day", tz="Europe/Rome")) == fields_of(ROME)
    options = {"label_range": ("2024-03-29", None), "until": "2024-04-01"}
    some = rows(source, freq=DAY, tz=zoneinfo.ZoneInfo("Europe/Rome"), **options)
    assert elements(some) == fields_of(ROME)[2:6]
    assert pd.to_datetime(some.keys().to_pandas().t, utc=True).tolist() == ROME[2:6].tolist()


def test_tz_leaves_dates_alone_and_needs_times():
    assert elements(rows({"t": ROME.date}, tfe.Calendar("day"), tz="-08:00")) == ROME.day.tolist()
    with pytest.raises(ValueError, match=r'tz=.* needs timestamps, and "t" holds int64'):
        rows({"t": [1, 2]}, "t", tz="UTC")
    with pytest.raises(ValueError, match="'Rome' is unknown"):
        rows(frame_of(ROME), tz="Rome")
    with pytest.raises(ValueError, match="pass time="):
        tfe.TimeseriesDataset(frame_of(ROME), "x", size=1, tz="UTC")


@pytest.mark.parametrize("year", [1925, 1967, 2038, 2050, 2600])
def test_summer_time_in_any_year(year):
    zone = zoneinfo.ZoneInfo("America/New_York")
    times = [datetime.datetime(year, month, 1, tzinfo=zone) for month in range(1, 10)]
    seconds = [int(times[step].timestamp()) for step in STORED]
    table = pa.table({"t": pa.array(seconds, pa.timestamp("s", zone.key))})
    assert elements(rows(table, freq="month")) == fields_of(times)
    july = rows(table, label_range=(f"{year}-07-01", f"{year}-07-01 00:01"))
    assert elements(july) == [(True, 1, 0)]


def monthly(start, day):
    return pd.DatetimeIndex(
        [pd.Timestamp(start) + pd.DateOffset(months=n, day=day) for n in range(9)]
    )


CALENDARS = [
    (pd.date_range("2024-02-25", periods=9), "day"),
    (pd.bdate_range("1969-12-24", periods=9), "business_day"),
    (pd.bdate_range("2024-01-05", periods=9), "business_day"),
    (pd.date_range("2024-02-04", periods=9, freq="W"), "week"),
    (pd.date_range("2024-02-04", periods=9, freq="2W"), 14 * DAY),
    (pd.date_range("2023-11", periods=9, freq="MS"), "month"),
    (pd.date_range("2023-11", periods=9, freq="ME"), "month"),
    (pd.date_range("2024-03", periods=9, freq="BME"), "month"),
    (pd.date_range("2024-04", periods=9, freq="BMS"), "month"),
    (pd.date_range("2023-01", periods=9, freq="BQE"), "quarter"),
    (monthly("2023-11", 15), "month"),
    (monthly("2023-02", 28), "month"),
    (monthly("2023-02", 30), "month"),
    (monthly("2023-12", 30), "month"),
]


@pytest.mark.parametrize("form", ["csv", "%Y%m%d", "%Y/%m/%d", "zoned", "zoned csv"])
@pytest.mark.parametrize("times, freq", CALENDARS)
def test_calendars_in_each_form(times, freq, form):
    frame = frame_of(times.tz_localize("Europe/Rome") if "zoned" in form else times)
    if form != "zoned":
        frame = through_csv(frame, date_format=form if "%" in form else None)
    dataset = rows(frame.iloc[STORED[::-1]], freq=freq)
    assert elements(dataset) == fields_of(times)
    keys = dataset.keys().to_pandas().t
    assert keys[STORED].tolist() == frame.t[STORED].tolist()
    # Text does not tell on which day of a gap its offset changed.
    keys, wanted = (own.str[:19] if form == "zoned csv" else own for own in (keys, frame.t))
    assert keys.tolist() == wanted.tolist()


@pytest.mark.parametrize(
    "step, freq, form",
    [
        ("MS", "month", "%Y-%m"),
        ("MS", "month", "%Y%m"),
        ("MS", 1, "%Y%m"),
        ("YS", "year", "%Y"),
        ("2D", 2, "%Y%m%d"),
        ("h", HOUR, "%Y-%m-%dT%H"),
        ("h", HOUR, "%Y%m%dT%H%M%SZ"),
        ("250ms", HOUR / 14_400, "%Y-%m-%d %H:%M:%S.%f UTC"),
    ],
)
def test_keys_and_bounds_are_written_as_the_column_is(step, freq, form):
    times = pd.date_range("2023-10-28", periods=9, freq=step)
    frame = through_csv(frame_of(times), date_format=form)
    written = frame.t.tolist()
    source = frame.iloc[[0, 3, 5]]
    dataset = rows(source, freq=freq, until=written[7], label_range=(written[1], None))
    assert elements(dataset) == fields_of(times, [0, 3, 5])[1:8]
    assert dataset.keys()["t"].to_pylist() == written[1:8]
    assert dataset.latest().keys()["t"].to_pylist() == written[8:]
    for own in (freq, None):
        assert elements(rows(source, "x", freq=own, fill_nulls=True, origins=[written[3]])) == [3]


def test_added_times_that_the_form_cannot_hold_are_written_in_full():
    dataset = rows({"t": ["2024-01-31 09", "2024-01-31 10"]}, freq=HOUR / 2)
    assert dataset.keys()["t"][1].as_py() == "2024-01-31 09:30:00.000000"


@pytest.mark.parametrize(
    "form, freq", [("%Y-%m-%d", "day"), ("%Y%m%d", "day"), ("%Y%m%d", DAY), ("%Y%m%d", 1)]
)
def test_partitions_are_dates(form, freq, tmp_path):
    days = pd.date_range("2024-01-28", periods=9)
    for step in STORED:
        write({"x": [step]}, tmp_path / f"t={days[step]:{form}}" / "a")
    assert elements(rows(tmp_path, freq=freq)) == fields_of(days)
    later = rows(tmp_path, (tfe.Calendar("weekday"), "t"), label_range=(days[4].date(), None))
    stored = elements(tfe.ArrowDataset(tmp_path, "t"))
    assert elements(later) == list(zip(days.day_of_week[[4, 6, 8]], stored[3:], strict=True))


@pytest.mark.parametrize(
    "times, unit",
    [
        ([202351, 202352, 202401], "weeks"),
        ([202251, 202252, 202300], "weeks"),
        ([2024010122, 2024010123, 2024010200], "hours"),
        ([202401012358, 202401012359, 202401020000], "minutes"),
        ([202401011058, 202401011059, 202401011100], "minutes"),
        ([20240101235958, 20240101235959, 20240102000000], "seconds"),
    ],
)
def test_freq_refuses_integers_that_jump_at_a_carry(times, unit):
    with pytest.raises(ValueError, match=f'"t" spell {unit}'):
        rows({"t": times, "x": [0, 1, 2]}, "x", freq=1, fill_nulls=True)
    assert elements(rows({"t": times[:2], "x": [0, 1]}, "x", freq=1)) == [0, 1]
    assert elements(rows({"t": times, "x": [0, 1, 2]}, "x")) == [0, 1, 2]


def test_freq_refuses_hours_that_are_a_day_apart():
    with pytest.raises(ValueError, match='"t" spell hours'):
        rows({"t": [2024013123, 2024020123], "x": [0, 1]}, "x", freq=1, fill_nulls=True)


@pytest.mark.parametrize(
    "first, step", [(1_704_067_200, 3600), (1_701_010_100, 60), (200_001, 1), (200_020, 100)]
)
def test_freq_takes_epoch_seconds_and_counters(first, step):
    table = {"t": first + step * np.array([0, 1, 3, 60, 120]), "x": np.arange(5)}
    assert len(rows(table, "x", freq=step, fill_nulls=True)) == 121


def test_numbers_that_bound_or_part_dates_that_are_numbers():
    table = {"t": [20240130, 20240131, 20240201, 20240203], "x": [0, 1, 2, 3]}
    assert elements(rows(table, "x", label_range=(20240131, 20240299))) == [1, 2, 3]
    assert elements(rows(table, "x", label_range=(0, 20240200))) == [0, 1]
    for gap in (1, DAY):
        pairs = tfe.TimeseriesDataset(table, "x", size=2, time="t", max_gap=gap)
        assert elements(pairs) == [[0, 1], [1, 2]]


def test_a_series_of_ends_of_months_goes_by_the_other_series():
    def days(other):
        times = np.array(["2023-01-" + other, "2023-03-" + other, "2023-02-28"], "M8[D]")
        table = {"k": [0, 0, 1], "t": times}
        return elements(rows(table, tfe.Calendar("day"), by="k", freq="month", until="2023-03"))

    assert days("28") == [28] * 5
    assert days("31") == [31, 28, 31, 28, 31]
    assert days("15") == [15, 15, 15, 28, 31]


@pytest.mark.parametrize("step", ["14D", "1D", "6h"])
@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
def test_a_timedelta_is_exact_or_else_by_the_clock(start, step):
    step = pd.Timedelta(step)
    on_clock = pd.date_range(start, periods=9, freq=step).tz_localize("Europe/Rome")
    exact = pd.DatetimeIndex([on_clock[0] + n * step for n in range(9)])
    assert on_clock[-1] != exact[-1]
    for times in (on_clock, exact):
        dataset = rows(frame_of(times[STORED]), freq=step)
        assert dataset.keys().to_pandas().t.tolist() == times.tolist()


def test_offsets_of_several_zones_need_tz_only_for_a_clock():
    times = [f"2024-01-01T0{hour}:00{offset}" for offset in ("Z", "+01:00") for hour in (1, 3)]
    table = {"k": [0, 0, 1, 1], "t": times}
    hourly = rows(table, tfe.Observed(), by="k", freq=HOUR)
    assert elements(hourly) == [True, False, True] * 2
    assert hourly.keys()["t"].to_pylist()[3:] == [times[2], "2024-01-01T01:00+00:00", times[3]]
    assert elements(rows(table, tfe.Calendar("hour"), by="k")) == [1, 3, 1, 3]
    assert elements(rows(table, tfe.Calendar("hour"), by="k", tz="UTC")) == [1, 3, 0, 2]
    with pytest.raises(ValueError, match=r"several time zones.*tz="):
        rows(table, by="k", freq=HOUR)


@pytest.mark.parametrize(
    "times, gap",
    [
        (pd.date_range("2024-10-25", periods=6, tz="Europe/Rome"), DAY),
        (pd.date_range("2024-10-25", periods=6, tz="Europe/Rome").astype(str), DAY),
        (pd.date_range("2024-10-27 01:00", periods=6, freq="h", tz="Europe/Rome"), HOUR),
        (pd.Index(np.arange(6) * 0.1), 0.1),
        (pd.Index(100 + np.arange(6, dtype="f4") / 10), 0.1),
    ],
)
def test_max_gap_is_not_passed_by_a_clock_change_or_by_rounding(times, gap):
    for missing, pairs in ((4, [[0, 1], [1, 2], [2, 3]]), (2, [[0, 1], [3, 4], [4, 5]])):
        frame = frame_of(times).drop(missing)
        assert elements(tfe.TimeseriesDataset(frame, "x", size=2, time="t", max_gap=gap)) == pairs


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    "until, last",
    [
        ("2024-03-02", "2024-03-02 23:30"),
        ("20240310", "2024-03-10 23:30"),
        (datetime.date(2024, 3, 2), "2024-03-02 23:30"),
        (pa.scalar(datetime.date(2024, 3, 2)), "2024-03-02 23:30"),
        (np.datetime64("2024-03-02"), "2024-03-02 23:30"),
        (pd.Period("2024-03-02"), "2024-03-02 23:30"),
        ("2024-03", "2024-03-31 23:30"),
        (np.datetime64("2024-03"), "2024-03-31 23:30"),
        ("2024Q2", "2024-06-30 23:30"),
        ("2024", "2024-12-31 23:30"),
        ("2024-03-02T05", "2024-03-02 05:30"),
        ("2024-03-02 05:00", "2024-03-02 05:00"),
        (datetime.datetime(2024, 3, 2), "2024-03-02"),
        (pd.Timestamp("2024-03-02"), "2024-03-02"),
    ],
    ids=repr,
)
def test_until_takes_in_the_whole_of_what_it_names(until, last, zone):
    frame = frame_of(pd.date_range("2024-03-01", periods=200, freq="30min", tz=zone))
    keys = rows(frame, tfe.Observed(), freq=HOUR / 2, until=until).keys()
    assert keys["t"][-1].as_py() == pd.Timestamp(last, tz=zone)


def test_label_range_and_origins_are_instants():
    frame = frame_of(pd.date_range("2024-03-01", periods=72, freq="h"))
    assert elements(rows(frame, "x", freq=HOUR, origins=["2024-03-02"])) == [24]
    assert len(rows(frame, "x", freq=HOUR, label_range=(None, "2024-03-02"))) == 24
