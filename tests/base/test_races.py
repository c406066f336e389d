"""Every kind of dataset under several threads at once."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tfdata_ext as tfe
from tests import pipelines
from tests.helpers import plain
from tests.races import check_shared
from tests.table_files import FORMS, write

ROWS = 12_000
SHUFFLED = {"shuffle": True, "seed": 1}


@pytest.mark.parametrize("kind", pipelines.KINDS)
def test_each_kind(folder, kind):
    check_shared(lambda: pipelines.make(kind, folder, batch_size=2, **SHUFFLED))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {**SHUFFLED, "shuffle_buffer_bytes": 100_000},
        {**SHUFFLED, "filter": pc.field("row") > 11_000},
    ],
    ids=["in order", "beyond the buffer", "within the buffer"],
)
def test_tables(tmp_path, form, options):
    row = np.arange(ROWS)
    table = {
        "row": row,
        "city": pa.array(["Oslo", "Lima", "Pune"]).take(row % 3).dictionary_encode(),
        "ids": pa.ListArray.from_arrays(np.arange(ROWS + 1) // 4, row),
    }
    source = write(table, tmp_path / "a", form, block_rows=2500)
    columns = ("row", tfe.Category("city", ["Lima"]), "ids")
    check_shared(lambda: tfe.ArrowDataset(source, columns, batch_size=500, **options))


def test_a_mixture_of_related_tables():
    row = np.arange(3000)
    events = {"user": row % 50, "at": row}
    tables = {"users": {"user": np.arange(50), "name": np.arange(50).astype(str)}}
    columns = (tfe.History("at", 3, by="user", time="at"), tfe.Lookup("users", "name", on="user"))

    def mixture():
        halves = [
            tfe.ArrowDataset(events, columns, tables=tables, subset=half, **SHUFFLED)
            for half in ((0, 0.5), (0.5, 1))
        ]
        return tfe.mix(halves, [0.7, 0.3], batch_size=200).take(10)

    check_shared(mixture)


def test_text_of_many_chunks(tmp_path):
    for part in range(3):
        lines = (f"{part} {line}{' ' * 300}\n" for line in range(2000))
        (tmp_path / f"{part}.txt").write_text("".join(lines))
    options = {"vocab": tfe.Vocab(map(str, range(2000))), "batch_size": 200, "pad": True}
    check_shared(lambda: tfe.TokenizedTextDataset(tmp_path, shard=(2, 1), **options, **SHUFFLED))


def test_vocabularies_are_used_side_by_side():
    words = list("abcdefghijkl")

    def first_id(turn):
        vocab = tfe.Vocab(np.roll(words, turn))
        return {plain(vocab.encode("a")) for _ in range(5)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(first_id, range(12))) == [{4 + turn} for turn in range(12)]
