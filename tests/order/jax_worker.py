"""One of two processes that train under Keras's DataParallel: PORT INDEX RESULT_FILE."""

import json
import sys
from pathlib import Path

import jax
import keras
import numpy as np

import tfdata_ext as tfe

ROWS = 1024


def counter():
    """Training adds 1 to a row's weight each time that any process sees the row."""
    counts = keras.layers.Embedding(ROWS, 1, embeddings_initializer="zeros")
    model = keras.Sequential([keras.Input([], dtype="int32"), counts])
    model.compile(keras.optimizers.SGD(64.0), lambda _, count: -count, weighted_metrics=["mae"])
    return model


def times_seen(**options):
    model = counter()
    rows = tfe.ArrowDataset(
        {"id": np.arange(ROWS)}, ("id", "id"), shuffle=True, drop_remainder=True, **options
    )
    model.fit(rows, shuffle=False, verbose=0)
    return np.ravel(model.get_weights()[0]).tolist()


def refusal(action):
    try:
        action()
    except ValueError as error:
        return str(error)


def main(port, index, path):
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(address, 2, int(index), coordinator_bind_address=address)
    early = tfe.ArrowDataset(
        {"id": np.arange(8)}, ("id", "id"), shard="auto", batch_size=2, drop_remainder=True
    )

    keras.distribution.set_distribution(keras.distribution.DataParallel())
    result = {
        "none": times_seen(batch_size=64),
        "made_after": refusal(lambda: times_seen(batch_size=32, shard="auto")),
    }
    result["made_before"] = refusal(lambda: counter().fit(early, shuffle=False, verbose=0))

    keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
    result["auto"] = times_seen(batch_size=32, shard="auto")
    table = {"id": np.arange(1001), "label": np.arange(1001) + 1.0}
    columns = ("id", "label", tfe.Observed())
    rows = tfe.ArrowDataset(table, columns, batch_size=50, shard="auto", pad_remainder=True)
    result["metric"] = counter().evaluate(rows, verbose=0, return_dict=True)["mae"]
    Path(path).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
