"""A later release may add attrs without refusing the checkpoints of datasets that lack them."""

import pytest
import tensorflow as tf

from tests import pipelines
from tests.helpers import elements
from tfdata_ext._base.signature import signed_attrs


@pytest.mark.parametrize(
    "kind, module",
    [
        ("parquet", "_columns.plan_signature"),
        ("timeseries", "_timeseries.items"),
        ("text", "_text.kernel"),
    ],
)
def test_a_later_attr_counts_only_where_it_is_used(folder, tmp_path, monkeypatch, kind, module):
    def restored(later):
        monkeypatch.setattr(
            f"tfdata_ext.{module}.signed_attrs",
            lambda attrs, released: signed_attrs({**attrs, "later": later}, released),
        )
        iterator = iter(pipelines.make(kind, folder, batch_size=5))
        tf.train.Checkpoint(it=iterator).read(path).assert_consumed()
        return elements(iterator)

    saved = iter(pipelines.make(kind, folder, batch_size=5))
    next(saved)
    path = tf.train.Checkpoint(it=saved).write(tmp_path / "saved")
    rest = elements(saved)
    for unused in (0, False, b"", [], [0, 0], [[], [b""]]):
        assert restored(unused) == rest != []
    with pytest.raises(tf.errors.FailedPreconditionError, match="other arguments"):
        restored([0, 1])
