"""Calendar outside a time series, against pandas and zoneinfo, in the kernel and the Encoder."""

import datetime
import zoneinfo

import hypothesis
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.columns.test_encoder import assert_same
from tests.helpers import elements, plain
from tests.table_files import write
from tfdata_ext import Calendar, Stack

FIELDS = ["minute", "hour", "weekday", "day", "day_of_year", "week", "month", "quarter", "year"]
ZONES = ["Europe/Oslo", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "-03:30"]


def whole(source, columns, **arguments):
    return next(iter(tfe.ArrowDataset(source, columns, batch_size=1 << 20, **arguments)))


def both(table, columns, **arguments):
    """What the kernel gives, once the Encoder has given the same."""
    columns = tfe.adapt(columns, table)
    expected = whole(table, columns, **arguments)
    assert_same(tfe.Encoder(columns, **arguments)(table), expected)
    return plain(expected)


def by_pandas(times):
    own = {"week": times.isocalendar().week, "weekday": times.day_of_week}
    return {field: list(own[field] if field in own else getattr(times, field)) for field in FIELDS}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, *ZONES[:2]])
def test_fields_equal_those_of_pandas_also_before_1970_and_at_clock_changes(unit, zone):
    far = np.random.default_rng(0).integers(-2 * 10**9, 2 * 10**9, 2000).astype("M8[s]")
    nights = [pd.date_range(day, periods=72, freq="h") for day in ("2021-03-13", "2021-10-30")]
    hours = np.concatenate([*nights, pd.date_range("1969-12-28", periods=8)]).astype(f"M8[{unit}]")
    times = pd.DatetimeIndex(np.concatenate([far.astype(hours.dtype), hours, hours - 1]))
    times = times.tz_localize("UTC").tz_convert(zone) if zone else times
    table = pa.table({"at": times})
    assert both(table, [Calendar(field, of="at") for field in FIELDS]) == by_pandas(times)


def test_waves_turn_once_in_that_very_month_or_year():
    days = pd.date_range("2019-12-01", "2021-02-01", freq="7h")
    weeks = [datetime.date(year, 12, 28).isocalendar().week for year in days.isocalendar().year]
    cycles = [60, 24, 7, days.days_in_month, 365 + days.is_leap_year, np.array(weeks), 12, 4]
    waves = both(pa.table({"at": days}), [Calendar(f, of="at", cyclic=True) for f in FIELDS[:-1]])
    for field, cycle in zip(FIELDS, cycles, strict=False):
        index = np.array(by_pandas(days)[field]) - (field not in FIELDS[:3])
        angles = 2 * np.pi * index / np.asarray(cycle)
        np.testing.assert_allclose(waves[field], np.c_[np.sin(angles), np.cos(angles)], atol=1e-6)


@hypothesis.settings(max_examples=25)
@hypothesis.given(
    st.lists(st.none() | st.integers(-(6 * 10**10), 25 * 10**10), min_size=1, max_size=20),
    st.sampled_from(ZONES[:4]),
    st.sampled_from([None, "UTC", "Asia/Tokyo"]),
)
def test_tz_gives_the_clock_of_zoneinfo_in_any_year(seconds, zone, stored_zone):
    seconds = [*seconds, 2540289600]  # July 2050.
    table = pa.table({"at": pa.array(seconds, pa.timestamp("s", stored_zone))})
    fields = ["year", "month", "day", "hour", "minute"]
    stack = tfe.adapt(Stack([Calendar(f, of="at", tz=zone) for f in fields], dtype=tf.int64), table)
    rules = zoneinfo.ZoneInfo(zone)
    expected = [
        [0] * 5
        if own is None
        else list(datetime.datetime.fromtimestamp(own, rules).timetuple()[:5])
        for own in seconds
    ]
    assert plain(whole(table, stack, fill_nulls=True)) == expected
    pair = np.array([own or 0 for own in seconds]), np.array([own is None for own in seconds])
    assert plain(tfe.Encoder(stack, fill_nulls=True)({"at": pair})) == expected


def test_dates_times_of_day_lists_and_files_in_several_units(tmp_path):
    day, noon = datetime.date(1969, 12, 31), datetime.datetime(2024, 2, 29, 12, 30)
    table = pa.table({"day": [day], "clock": [noon.time()], "all": [[noon, noon]]})
    table = table.append_column("wide", table["day"].cast(pa.date64()))
    days = [Calendar("day", of=name, tz=ZONES[1]) for name in ("day", "wide", "all")]
    assert both(table, (*days, Calendar("hour", of="clock"))) == ([31], [31], [[29, 29]], [12])
    for unit in ("ms", "ns"):
        write({"at": pa.array([noon], pa.timestamp(unit))}, tmp_path / f"{unit}.parquet")
    assert plain(whole(tmp_path, Calendar("minute", of="at"))) == [30, 30]


def test_a_zone_that_only_pandas_metadata_names(tmp_path):
    times = pd.date_range("2024-03-30", periods=3, tz="Europe/Rome")
    table = pa.table(pd.DataFrame({"at": times}))
    with pq.ParquetWriter(tmp_path / "t.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    assert plain(whole(tmp_path, Calendar("day", of="at"))) == [30, 31, 1]


@pytest.mark.parametrize(
    "written, tz, expected",
    [
        ("2024-01-28", ZONES[1], [2024, 1, 28, 0, 0]),
        (20240128, None, [2024, 1, 28, 0, 0]),
        ("2024/02/29 23:05", None, [2024, 2, 29, 23, 5]),
        ("2024-03", None, [2024, 3, 1, 0, 0]),
        ("1969-12-31T23:59:59.999", ZONES[0], [1970, 1, 1, 0, 59]),
        ("20240128T0930", None, [2024, 1, 28, 9, 30]),
        ("2024-07-01 09:00:00-03:30", None, [2024, 7, 1, 9, 0]),
        ("2024-07-01 09:00:00 -0330", ZONES[0], [2024, 7, 1, 14, 30]),
        ("2024-07-01 09:00:00 UTC", ZONES[4], [2024, 7, 1, 5, 30]),
    ],
)
def test_written_times_in_columns_and_folders(written, tz, expected, tmp_path):
    fields = ["year", "month", "day", "hour", "minute"]
    stack = Stack([Calendar(field, of="at", tz=tz) for field in fields], dtype=tf.int32, fill=-1)
    assert both(pa.table({"at": [written, None]}), stack) == [expected, [-1] * 5]
    write({"at": [written]}, tmp_path / "stored.parquet")
    write({"x": [1]}, tmp_path / "named" / f"at={written}".replace("/", "%2F") / "0.parquet")
    for source in ("stored.parquet", "named"):
        assert plain(whole(tmp_path / source, stack)) == [expected]


@pytest.mark.parametrize(
    "text", ["12/25/2020", "2023-02-29", "2024-01-01 24:00", "2024-01-01T09.5", ""]
)
def test_a_later_text_that_is_no_time_is_named(text):
    table, day = pa.table({"at": ["2024-01-28", text]}), Calendar("day", of="at")
    with pytest.raises(tf.errors.InvalidArgumentError, match=f'"at" has "{text}".*row 1'):
        whole(table, day)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"(?s)cannot read.*{text}"):
        tfe.Encoder(day)(table)
    assert plain(whole(table, day, filter=pc.field("at") != text)) == [28]


def test_a_null_time_follows_the_rules_for_nulls():
    table = pa.table({"at": [datetime.datetime(2024, 1, 1, 6), None]})
    hour, wave = Calendar("hour", of="at"), Calendar("hour", of="at", cyclic=True)
    for read in (lambda: whole(table, hour), lambda: tfe.Encoder(hour)(table)):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r'(?s)"at".*null.*fill_nulls'):
            read()
    assert both(table, hour, fill_nulls=True) == [6, 0]
    assert both(table, wave)[1] == [None, None]
    assert both(table, (Stack([hour]), Stack([hour], fill={"at": -1}))) == (
        [[6], [None]],
        [[6], [-1]],
    )


def test_a_request_is_read_by_the_clock_that_adapt_saw():
    at = pd.Series(pd.to_datetime(["2024-07-01 09:00"]).as_unit("ms").tz_localize(ZONES[0]))
    hour = tfe.adapt(Calendar("hour", of="at"), pd.DataFrame({"at": at}))
    encode = tfe.Encoder(hour)
    served = tf.function(encode).get_concrete_function({"at": tf.TensorSpec([None], tf.int64)})
    assert plain(served({"at": tf.constant([1_719_817_200_000], tf.int64)})) == [9]
    utc = at.dt.tz_convert("UTC").dt.as_unit("ns")
    for given in (at, utc, utc.to_numpy("M8[s]"), list(utc), ["2024-07-01T07:00Z"]):
        assert plain(encode({"at": given})) == [9]
    with pytest.raises(ValueError, match=r'"at" is int64.*adapt'):
        tfe.Encoder(Calendar("hour", of="at"))({"at": [1_719_817_200_000]})


def test_in_a_series_another_column_and_another_zone():
    times = pd.to_datetime(["2024-01-01 23:00", "2024-01-03 23:00"])
    table = {"at": times, "due": times + pd.Timedelta(days=9)}
    days = [Calendar("day"), Calendar("day", of="at", tz=ZONES[0]), Calendar("day", of="due")]
    options = {"size": 3, "time": "at", "freq": "day", "ffill": True}
    windows = tfe.TimeseriesDataset(table, Stack(days, dtype=tf.int64), **options)
    assert elements(windows) == [[[1, 2, 10], [2, 3, 10], [3, 4, 12]]]


@pytest.mark.parametrize(
    "make, column",
    [
        (lambda: Calendar("hour", of="at", tz="Mars/Olympus"), [datetime.date(2024, 1, 1)]),
        (lambda: Calendar("hour", of="at"), pa.array([1], pa.timestamp("s", "Mars/Olympus"))),
        (lambda: Calendar("hour", of="at"), [1.5]),
        (lambda: Calendar("hour", of="at"), [None, 1_700_000_000]),
        (lambda: Calendar("hour", of="at"), ["12/25/2020"]),
        (lambda: Calendar("hour", of="at"), [datetime.timedelta(1)]),
        (lambda: Calendar("day", of="at"), [datetime.time(1)]),
        (lambda: Calendar("day", of="at", cyclic=True), [[datetime.date(2024, 1, 1)]]),
        (lambda: Stack([Calendar("year", of="at")], dtype=tf.int8), [datetime.date(2024, 1, 1)]),
    ],
)
def test_faults_name_the_column(make, column):
    with pytest.raises(ValueError, match='"at"'):
        tfe.ArrowDataset({"at": column}, make())
