"""The example learns under both back ends, and what it exports runs without this package."""

import json

import keras
import numpy as np
import pyarrow.parquet as pq
import pytest

from examples import recommender
from tests.helpers import run_python

TRAIN = """
    import json, sys
    import keras
    from examples import recommender
    recalls = recommender.main(["--out", sys.argv[1], "--epochs", "1"])
    print(json.dumps([keras.backend.backend(), *recalls]))
"""
SERVE = """
    import sys
    sys.modules["tfdata_ext"] = None  # Importing it is now an error, so its ops stay unknown.
    import numpy as np
    import tensorflow as tf
    raw = np.load(sys.argv[1])
    request = {name: tf.constant(raw[name]) for name in ("user", "second")}
    request["history"] = {
        name: tf.RaggedTensor.from_row_lengths(raw[f"past_{name}"], raw["lengths"])
        for name in ("movie", "rating", "second")
    }
    for folder in sys.argv[2:]:
        served = tf.saved_model.load(f"{folder}/served")
        np.save(f"{folder}/served.npy", served.recommend(request))
"""
STEP = 10


@pytest.mark.slow
def test_from_three_raw_tables_to_a_served_model(tmp_path):
    folders = [tmp_path / "tensorflow", tmp_path / "jax"]
    here = [keras.backend.backend(), *recommender.main(["--out", str(folders[0]), "--epochs", "1"])]
    printed = run_python(TRAIN, folders[1], KERAS_BACKEND="jax", JAX_PLATFORMS="cpu")
    results = [here, json.loads(printed.splitlines()[-1])]
    for folder, (backend, recall, popular_recall) in zip(folders, results, strict=True):
        assert backend == folder.name and recall > 1.5 * popular_recall

    # Each request has all of its user's ratings, the later ones too.
    ratings = pq.read_table(folders[0] / "ratings.parquet")
    asked = ratings.filter(~recommender.IS_TRAINING).to_pandas()[::STEP]
    by_user = ratings.to_pandas().sort_values("second", kind="stable").groupby("user")
    pasts = [by_user.get_group(user) for user in asked["user"]]
    raw = {f"past_{name}": np.concatenate([own[name] for own in pasts]) for name in asked}
    np.savez(tmp_path / "raw.npz", **raw, **asked, lengths=list(map(len, pasts)))
    run_python(SERVE, tmp_path / "raw.npz", *folders)
    for folder in folders:
        served = np.load(folder / "served.npy")
        assert len(served) > 500
        np.testing.assert_array_equal(served, np.load(folder / "held_out_best.npy")[::STEP])
