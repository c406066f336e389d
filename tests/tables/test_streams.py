"""Sources that give their rows once, or in another order each time."""

import gc
import weakref

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import numbers, write

READERS = {
    "duckdb": lambda _: duckdb.connect().sql("SELECT range AS x FROM range(5)").arrow(),
    "pyarrow": lambda _: numbers(5).to_reader(2),
    "ipc": lambda folder: pa.ipc.open_stream(write(numbers(5), folder / "a", "stream", 2)),
}
GROUPS = "SELECT range % 1000 AS x, count(*) AS n FROM range(100_000) GROUP BY x"


@pytest.mark.parametrize("kind", READERS)
def test_a_reader_gives_each_call_the_same_rows(tmp_path, kind):
    reader = READERS[kind](tmp_path)
    assert tfe.adapt(tfe.Scale("x"), reader).center == 2
    assert elements(tfe.ArrowDataset(reader, "x", subset=(0, 0.6))) == [0, 1, 2]
    assert elements(tfe.ArrowDataset(reader, "x", subset=(0.6, 1))) == [3, 4]
    assert elements(tfe.TimeseriesDataset(reader, "x", size=4)) == [[0, 1, 2, 3], [1, 2, 3, 4]]


def test_the_rows_go_with_their_reader():
    array = np.arange(5)
    reader, is_alive = pa.table({"x": array}).to_reader(), weakref.ref(array)
    assert len(tfe.ArrowDataset(reader)) == 5
    del reader, array
    gc.collect()
    gc.collect()
    assert is_alive() is None


def test_a_stream_that_is_used_up_is_refused():
    class Wrapped:
        reader = numbers(5).to_reader()

        def __arrow_c_stream__(self, requested_schema=None):
            return self.reader.__arrow_c_stream__()

    assert len(tfe.ArrowDataset(Wrapped())) == 5
    for used in (Wrapped(), Wrapped.reader):
        with pytest.raises(ValueError, match="has been read before"):
            tfe.ArrowDataset(used)


def test_a_reader_that_has_failed_does_not_give_the_rest():
    def batches(first):
        if first == 2:
            raise OSError("dropped")
        return numbers(2, first).to_batches()[0]

    reader = pa.RecordBatchReader.from_batches(numbers(0).schema, map(batches, [0, 2, 4]))
    with pytest.raises(Exception, match="dropped"):
        tfe.ArrowDataset(reader)
    with pytest.raises(ValueError, match="has been read before"):
        tfe.ArrowDataset(reader)


def test_a_query_is_split_by_key_and_not_by_range():
    query, halves = duckdb.connect().sql(GROUPS), [(0, 0.8), (0.8, 1)]
    for subset in halves:
        with pytest.raises(ValueError, match=r"overlap.*subset_by"):
            tfe.ArrowDataset(query, subset=subset)
        with pytest.raises(ValueError, match=r"overlap.*subset_by"):
            tfe.adapt(tfe.Scale("n"), query, subset=subset)
    for source, key in ((query, "x"), (pa.table(query), None)):
        parts = [tfe.ArrowDataset(source, "x", subset=own, subset_by=key) for own in halves]
        assert sorted(elements(parts[0]) + elements(parts[1])) == list(range(1000))


def test_a_query_is_not_sharded():
    query = duckdb.connect().sql(GROUPS)
    with pytest.raises(ValueError, match=r"shard=\(2, 1\).*overlap"):
        tfe.ArrowDataset(query, shard=(2, 1))
    for order in ({}, {"by": "n", "time": "x"}):
        with pytest.raises(ValueError, match=r"shard=\(2, 1\).*overlap"):
            tfe.TimeseriesDataset(query, "x", size=1, shard=(2, 1), **order)
    by_time = tfe.TimeseriesDataset(query, tfe.Static("x"), size=1, time="x", shard=(2, 1))
    assert elements(by_time) == list(range(500, 1000))
    assert len(tfe.ArrowDataset(query, shard=(1, 0), subset=(0, 1))) == 1000
