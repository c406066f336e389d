"""The example trains under both back ends, and what it exports runs without this package."""

import json

import keras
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
    request = {name: tf.constant(own) for name, own in np.load(sys.argv[1]).items()}
    for folder in sys.argv[2:]:
        served = tf.saved_model.load(f"{folder}/served")
        (minutes,) = served.signatures["serving_default"](**request).values()
        np.save(f"{folder}/served.npy", minutes)
"""


@pytest.mark.slow
def test_from_a_raw_table_to_a_served_model(tmp_path):
    folders = [tmp_path / "tensorflow", tmp_path / "jax"]
    here = [keras.backend.backend(), *tabular.main(["--out", str(folders[0]), "--epochs", "1"])]
    printed = run_python(TRAIN, folders[1], KERAS_BACKEND="jax", JAX_PLATFORMS="cpu")
    results = [here, json.loads(printed.splitlines()[-1])]
    for folder, (backend, error, naive_error) in zip(folders, results, strict=True):
        assert backend == folder.name and error < 0.95 * naive_error

    columns = [tfe.Column(name, dtype=dtype) for name, dtype in tabular.RAW_DTYPES.items()]
    choice = {"subset": tabular.VALIDATION, **tabular.CHOICE}
    (raw,) = tfe.ArrowDataset(folders[0] / "flights.parquet", columns, batch_size=10**6, **choice)
    np.savez(tmp_path / "raw.npz", **{name: own.numpy().tolist() for name, own in raw.items()})
    run_python(SERVE, tmp_path / "raw.npz", *folders)
    for folder in folders:
        served = np.load(folder / "served.npy")
        assert len(served) > 50_000
        np.testing.assert_allclose(served, np.load(folder / "validation_minutes.npy"), atol=0.01)
