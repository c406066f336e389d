"""Lists in a mixture, and in a fit that is restarted."""

import numpy as np
import pytest

import tfdata_ext as tfe
from tests.callbacks import fits
from tests.helpers import elements
from tfdata_ext.callbacks import Resume

KEYS = np.arange(40) % 7 // 2 + np.arange(40) // 10 * 4
TABLE = {"key": KEYS, "x": np.arange(40), "tags": [[1] * (i % 3) for i in range(40)]}
LABEL = tfe.Category("x", list(range(40)), unknown=0)


@pytest.mark.parametrize("size", [None, 4])
def test_a_mixture_pads_as_its_lists_do(size):
    columns = [LABEL, tfe.Observed(), tfe.Static(tfe.Column("tags", pad=9))]

    def lists(**options):
        return tfe.ListDataset(TABLE, columns, by="key", size=size, **options)

    assert elements(tfe.mix([lists()], batch_size=2).take(8)) == elements(lists(batch_size=2))


def test_a_mixture_refuses_lists_that_it_would_pad_otherwise():
    with pytest.raises(ValueError, match="Give the ListDataset a size"):
        tfe.mix([tfe.ListDataset(TABLE, "tags", by="key")], batch_size=2)


def sampled(seed):
    options = {"by": "key", "size": 2, "sample": True, "seed": seed, "batch_size": 3}
    return tfe.ListDataset(TABLE, "x", **options)


def test_resume_needs_the_seed_of_samples():
    with pytest.raises(ValueError, match="ListDataset has no seed"):
        fits.fit(fits.Recorder(), fits.pairs(sampled(None)), [])


def test_a_backup_stores_the_seed_of_samples(tmp_path):
    def fit(lists, directory, *callbacks):
        train, model = fits.pairs(lists).repeat(), fits.Recorder()
        model.run_eagerly = True
        return fits.fit(model, train, [Resume(train, directory), *callbacks], 4, resumes=False)

    stopped = sampled(None)
    with pytest.raises(ZeroDivisionError):
        fit(stopped, tmp_path / "a", fits.at_step(2, 1, lambda: 1 / 0))
    unbroken = fit(sampled(stopped._items.state.seed), tmp_path / "b")
    assert fit(sampled(None), tmp_path / "a") == unbroken
