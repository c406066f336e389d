"""Side tables in mixtures and backups."""

import deltalake
import pytest

import tfdata_ext as tfe
from tests.callbacks import jobs
from tests.related.test_datasets import COLUMNS, COUNT, EVENTS, EXPECTED, ITEMS, PRICE, rows_of


def test_a_mixture_joins_each_input():
    halves = [
        tfe.ArrowDataset(EVENTS, COLUMNS, tables={"items": ITEMS}, subset=own, shuffle=True)
        for own in ((0, 0.5), (0.5, 1))
    ]
    assert rows_of(tfe.mix(halves, batch_size=4).take(COUNT // 4)) == EXPECTED


def test_a_backup_refuses_another_version_of_a_side_table(tmp_path):
    def run(items, stop=None):
        train = tfe.ArrowDataset(EVENTS, (PRICE, "at"), tables={"items": items}, batch_size=4)
        model = jobs.Log()
        model.run_eagerly = True
        return jobs.run(train.repeat(), tmp_path / "backup", steps=2, stop=stop, model=model)

    deltalake.write_deltalake(tmp_path / "items", ITEMS)
    run(tmp_path / "items", stop=1)
    newer = ITEMS.set_column(1, "price", [[1] * 5])
    deltalake.write_deltalake(tmp_path / "items", newer, mode="overwrite")
    with pytest.raises(ValueError, match="version"):
        run(tmp_path / "items")
    assert run(deltalake.DeltaTable(tmp_path / "items", version=0)) == [row[1] for row in EXPECTED]
