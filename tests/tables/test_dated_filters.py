"""A date in a filter on text or integers, against pyarrow on the dates themselves."""

import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import write

DAYS = pd.date_range("2024-01-28", periods=6)
CUT = datetime.date(2024, 1, 31)
DATES = pa.table({"day": [*DAYS.date, None], "x": range(7), "shop": ["a", "b"] * 3 + ["a"]})
CONDITIONS = [
    pc.field("day") >= CUT,
    pc.field("day") != CUT,
    pc.field("day") < datetime.datetime(2024, 1, 31, 12),
    pc.field("day") < pd.Timestamp(CUT, tz="UTC"),
    pc.field("day").isin([CUT, datetime.date(2024, 2, 2)]),
    pc.field("day").isin([datetime.datetime(2024, 2, 1)]),
    (pc.field("day") < CUT) | (pc.field("x") > 4),
    (pc.month(pc.field("day")) == 1) & (pc.field("shop") == "a"),
]


@pytest.mark.parametrize("layout", ["partitions", "stored", "delta"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d"])
def test_written_dates_meet_dates(form, layout, tmp_path):
    days = [int(day) if day.isdigit() else day for day in DAYS.strftime(form)]
    table = DATES.set_column(0, "day", pa.array([*days, None]))
    if layout == "delta":
        import deltalake

        deltalake.write_deltalake(tmp_path, table, partition_by="day")
    elif layout == "stored":
        write(table, tmp_path / "a", block_rows=2)
    else:
        for row, day in enumerate([*days, "__HIVE_DEFAULT_PARTITION__"]):
            write(table.drop(["day"]).slice(row, 1), tmp_path / f"day={day}" / "a")
    for condition in CONDITIONS:
        kept = elements(tfe.ArrowDataset(tmp_path, "x", filter=condition))
        assert sorted(kept) == DATES.filter(condition)["x"].to_pylist(), condition
    # The column keeps its type, in tensors and in a filter that has no date.
    stored = days[3] if isinstance(days[3], int) else days[3].encode()
    for condition in (pc.field("day") == CUT, pc.field("day") == days[3]):
        assert elements(tfe.ArrowDataset(tmp_path, "day", filter=condition)) == [stored]


def test_a_folder_of_another_day_is_not_read(tmp_path):
    for row, day in enumerate(DAYS):
        write({"x": [row]}, tmp_path / f"day={day:%Y%m%d}" / "a")
    first = tmp_path / "day=20240128" / "a"
    stored = first.read_bytes()
    first.write_bytes(stored[:4] + bytes(20) + stored[24:])  # The first page's header.
    condition = (pc.field("day") >= CUT) & (pc.field("x").cast(pa.float64()) < 5)
    assert elements(tfe.ArrowDataset(tmp_path, "x", filter=condition)) == [3, 4]


@pytest.mark.parametrize("value", ["01/31/2024", "latest", 19_753])
def test_what_is_no_date_is_named(value, tmp_path):
    write({"x": [1], "day": [value]}, tmp_path / "a")
    with pytest.raises(ValueError, match=f'needs dates or times, and "day" has {value!r}'):
        tfe.ArrowDataset(tmp_path, "x", filter=pc.field("day") >= CUT)
