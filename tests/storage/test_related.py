"""Side tables in an object store."""

import tfdata_ext as tfe
from tests.helpers import elements
from tests.related.test_datasets import COLUMNS, EVENTS, EXPECTED, ITEMS
from tests.storage.helpers import parquet


def test_side_tables_are_fetched_once(s3):
    events = s3.put("events.parquet", parquet(EVENTS, rows=2))
    tables = {"items": s3.put("items.parquet", parquet(ITEMS, rows=2))}
    dataset = tfe.ArrowDataset(events, COLUMNS, tables=tables, shuffle=True)
    s3.delete("items.parquet")
    assert sorted(elements(dataset)) == sorted(elements(dataset)) == EXPECTED
