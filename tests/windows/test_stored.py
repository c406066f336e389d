"""Checkpoints and graphs of fused windows from before they had TensorFlow's rule for errors."""

import pytest
import tensorflow as tf

from tests.helpers import ROOT, elements
from tests.windows import stored

FOLDER = ROOT / "tests" / "fixtures" / "fused-windows"
WINDOWS = [[0, 1, 2], [2, 3, 4], [4, 5, 6], [6, 7, 8], [8, 9, 10], [10]]
EXPECTED = list(zip(WINDOWS, [WINDOWS[:2], WINDOWS[2:4], WINDOWS[4:5]] * 2, strict=True))


@pytest.mark.parametrize("name", ["explicit", "symbolic"])
def test_checkpoint(name):
    iterator = stored.iterator(symbolic=name == "symbolic")
    tf.train.Checkpoint(it=iterator).read(str(FOLDER / name)).assert_consumed()
    assert elements(iterator) == EXPECTED[2:]


def test_graph():
    variant = tf.raw_ops.DatasetFromGraph(graph_def=(FOLDER / "graph.pb").read_bytes())
    spec = stored.fused_windows().element_spec
    assert elements(tf.data.experimental.from_variant(variant, spec)) == EXPECTED
