"""The example trains under both back ends, and what it exports runs without this package."""

import json

import numpy as np
import pytest

import tfdata_ext as tfe
from examples import tabular
from tests.helpers import run_python

TRAIN = """
    import json, sys
    import keras
    from examples import tabular
    errors = tabular.main(["--out", sys.argv[1], "--epochs", "1"])
    print(json.dumps([keras.backend.backend(), *errors]))
"""
SERVE = """
    import sys
    sys.modules["tfdata_ext"] = None  # Importing it is now an error, so its ops stay unknown.
    import numpy as np
    import tensorflow as tf
    folder = sys.argv[1]
    served = tf.saved_model.load(f"{folder}/served")
    request = {name: tf.constant(own) for name, own in np.load(f"{folder}/raw.npz").items()}
    np.save(f"{folder}/served.npy", served.signatures["serving_default"](**request)["output_0"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_from_a_raw_table_to_a_served_model(backend, tmp_path):
    printed = run_python(TRAIN, tmp_path, KERAS_BACKEND=backend, JAX_PLATFORMS="cpu")
    used, error, naive_error = json.loads(printed.splitlines()[-1])
    assert used == backend and error < 0.95 * naive_error

    columns = [tfe.Column(name, dtype=dtype) for name, dtype in tabular.RAW_DTYPES.items()]
    choice = {"subset": tabular.VALIDATION, **tabular.CHOICE}
    (raw,) = tfe.ArrowDataset(tmp_path / "flights.parquet", columns, batch_size=10**6, **choice)
    np.savez(tmp_path / "raw.npz", **{name: own.numpy().tolist() for name, own in raw.items()})
    run_python(SERVE, tmp_path)
    served, predicted = (np.load(tmp_path / f"{n}.npy") for n in ("served", "validation_minutes"))
    assert len(served) > 50_000
    np.testing.assert_allclose(served, predicted, atol=0.01)
