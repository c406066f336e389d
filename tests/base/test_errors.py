"""Faults reach Python in parts, and warnings point at the caller."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.table_files import write
from tfdata_ext._base.errors import fault_of


def test_a_fault_has_a_place_a_cause_and_advice(tmp_path):
    path = write({"a: b. c": [1, None]}, tmp_path / "x: y. z.parquet")
    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        list(tfe.ArrowDataset(path).prefetch(1))
    fault = fault_of(raised.value)
    assert fault.place == str(path)
    assert fault.cause == 'column "a: b. c" is null at row 1'
    assert fault.advice == 'Pass Column("a: b. c", fill=...) or fill_nulls=True.'
    assert fault.message == f"{fault.place}: {fault.cause}. {fault.advice}"


def test_another_error_is_all_cause():
    fault = fault_of(tf.errors.InternalError(None, None, "What: happened. Here."))
    assert (fault.place, fault.cause, fault.advice) == ("", "What: happened. Here.", "")


@pytest.mark.parametrize(
    "make",
    [
        lambda path: tfe.ArrowDataset(path, filter=pc.field("x") > 5),
        lambda path: tfe.from_huggingface(path, filter=pc.field("x") > 5),
    ],
)
def test_a_warning_names_the_callers_file(tmp_path, make):
    with pytest.warns(UserWarning) as doubts:
        make(write(pa.table({"x": [1]}), tmp_path / "x.parquet"))
    assert {doubt.filename for doubt in doubts} == {__file__}
