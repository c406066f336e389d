"""Requests, clients and what is kept of objects, under several threads at once."""

import pytest

import tfdata_ext as tfe
from tests.races import check_shared
from tests.storage.helpers import ipc, numbered, parquet

pytestmark = pytest.mark.slow


def test_tables_and_text(place):
    place.put("table/0.parquet", parquet(numbered(0, 2000), 1000))
    place.put("table/1.arrow", ipc(numbered(2000, 4000), 1000))
    text = place.put("lines.txt", b"a b\nc\n" * 100)
    options = {"batch_size": 500, "shuffle": True, "seed": 1, "shuffle_buffer_bytes": 20_000}
    check_shared(lambda: tfe.ArrowDataset(place.url("table"), "id", **options))
    check_shared(lambda: tfe.TokenizedTextDataset(text, batch_size=20))
