"""A shuffle fetches little more than its rows, and a table that fits is fetched once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tfdata_ext as tfe
from tests.order import test_ranges
from tests.storage.helpers import ipc, parquet, values

ROWS = 900_000


def fetched_by(place, action):
    before = len(place.proxy.requests)
    result = action()
    return result, sum(request.bytes for request in place.proxy.requests[before:])


@pytest.mark.parametrize("shard", [None, (4, 1)])
def test_lanes_fetch_their_own_pages(s3, shard):
    rng = np.random.default_rng(0)
    table = pa.table({"id": rng.permutation(ROWS), "x": rng.random(ROWS)})
    # Lanes begin within row groups, and have several windows each.
    data = parquet(table, 400_000, dictionary_pagesize_limit=20_000, data_page_size=50_000)
    options = {"batch_size": 10_000, "shuffle": True, "seed": 1, "shuffle_buffer_bytes": 3 << 20}
    dataset = tfe.ArrowDataset(s3.put("a.parquet", data), ("id", "x"), shard=shard, **options)
    count, index = shard or (1, 0)
    expected = table["id"][ROWS * index // count : ROWS * (index + 1) // count].sort().to_pylist()
    for _ in range(2):
        seen, fetched = fetched_by(s3, lambda: values(ids for ids, _ in dataset))
        assert sorted(seen) == expected
        assert 0.9 < fetched / (len(data) / count) < 1.3


@pytest.mark.parametrize("writer", ["small pages", "duckdb"])
def test_the_order_is_that_of_a_local_copy(s3, tmp_path, writer):
    test_ranges.WRITERS[writer](test_ranges.nested_table(), path := tmp_path / "table")
    options = {"batch_size": test_ranges.ROWS, **test_ranges.SMALL}
    local, remote = (
        test_ranges.plain(list(tfe.ArrowDataset(source, **options)))
        for source in (path, s3.put("table", path.read_bytes()))
    )
    assert local == remote


@pytest.mark.parametrize("write", [parquet, ipc])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("step", [1, 128])
def test_chosen_rows_that_fit_are_fetched_once(s3, write, shuffle, step):
    url = s3.put("table", write(pa.table({"id": np.arange(400_000)}), 50_000))
    chosen = pc.bit_wise_and(pc.field("id"), step - 1) == 0
    options = {"batch_size": 5000, "shuffle": shuffle, "shuffle_buffer_bytes": 4_000_000 // step}
    dataset = tfe.ArrowDataset(url, "id", filter=chosen, **options)
    epochs = [fetched_by(s3, lambda: sorted(values(dataset))) for _ in range(2)]
    assert epochs[0][0] == epochs[1][0] == list(range(0, 400_000, step))
    assert epochs[0][1] > 400_000 and epochs[1][1] == 0
