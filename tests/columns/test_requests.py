"""The Encoder takes what adapt takes."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.columns.test_calendar import whole
from tests.columns.test_encoder import assert_same
from tests.helpers import plain
from tfdata_ext import Bucket, Calendar, Category, Column, IsNull, Scale

TABLE = pa.table(
    {
        "city": ["Oslo", None, "Lima"],
        "id": [2**60 + 1, None, 2**60],
        "price": [decimal.Decimal("1.5"), decimal.Decimal(3), None],
        "at": [datetime.datetime(2024, 1, 1, 5), None, datetime.datetime(1969, 12, 31, 23)],
        "tags": [["a", None], None, []],
        "user": [{"age": 3}, None, {"age": None}],
    }
)
COLUMNS = tfe.adapt(
    (
        [Category("city"), Category("id"), Scale("price"), Calendar("hour", of="at")],
        [Category("tags", length=2), Bucket("user.age", [1]), tfe.Observed()],
        [IsNull("tags"), IsNull("user.age"), Column("city", fill="?")],
        (Category("tags"), tfe.Cross(["city", "id"], 99)),
    ),
    TABLE,
)
FORMS = {
    "table": lambda table: table,
    "record batch": lambda table: table.combine_chunks().to_batches()[0],
    "pandas": lambda table: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
    "polars": polars.from_arrow,
    "arrays": lambda table: dict(zip(table.column_names, table.columns, strict=True)),
    "lists": pa.Table.to_pydict,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [[0, 1, 2], [1]], ids=["all", "only nulls"])
def test_each_form_gives_the_tensors_of_the_dataset(form, rows):
    table = TABLE.take(rows)
    columns = COLUMNS
    if rows == [1] and form in ("pandas", "lists"):  # No member of the struct is known.
        columns = (COLUMNS[0], Category("tags", ["a"], length=2), Column("city", fill="?"))
    encoded = tfe.Encoder(columns, fill_nulls=True)(FORMS[form](table))
    assert_same(encoded, whole(table, columns, fill_nulls=True))


def test_no_rows_numpy_times_and_a_column_that_is_not_used():
    assert tfe.Encoder(COLUMNS)(TABLE[:0])[1]["tags"].shape == (0, 2)
    day = tfe.Encoder(Calendar("day", of="at"), fill_nulls=True)
    assert plain(day({"at": np.array(["2024-01-31", "NaT"], "M8[D]")})) == [31, 0]
    frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-30"]), "odd": [object()]})
    assert plain(tf.function(lambda: day(frame))()) == [30]
    with pytest.raises(ValueError, match='"odd" has no Arrow type'):
        tfe.Encoder("odd")(frame)
    with pytest.raises(TypeError, match="dict of tensors"):
        day(frame["at"])
