"""Trains a classifier on a Parquet folder with string categories, nulls and a validation split.

python examples/tabular.py
"""

import tempfile
from pathlib import Path

import keras
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tfdata_ext as tfe

FEATURES = {
    "numbers": tfe.Stack(["age", "visits"], fill=0),
    "age_unknown": tfe.IsNull("age"),
    "plan": tfe.Column("plan", fill="unknown"),
}


def write_customers(folder: Path, count: int = 20_000) -> None:
    """Made-up customers, who leave more often if they are young, absent or on the free plan."""
    rng = np.random.default_rng(0)
    age, visits = rng.integers(18, 80, count), rng.poisson(5, count)
    plan = rng.choice(["free", "basic", "premium"], count)
    table = {
        "age": pa.array(age, mask=rng.random(count) < 0.1),
        "visits": visits,
        "plan": pa.array(plan, mask=rng.random(count) < 0.05),
        "left": (50 - age) / 15 + (4 - visits) / 2 + 3 * (plan == "free")
        > rng.logistic(size=count),
        "batch": np.arange(count) // 5000,
    }
    pq.write_to_dataset(pa.table(table), folder, partition_cols=["batch"])


def make_model(train: tfe.ArrowDataset) -> keras.Model:
    scaled, one_hot = keras.layers.Normalization(), keras.layers.StringLookup(output_mode="one_hot")
    scaled.adapt(train.map(lambda features, _: features["numbers"]))
    one_hot.adapt(train.map(lambda features, _: features["plan"]))
    inputs = {
        name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)
        for name, spec in train.element_spec[0].items()
    }
    parts = [scaled(inputs["numbers"]), one_hot(inputs["plan"]), inputs["age_unknown"][:, None]]
    joined = keras.layers.concatenate([keras.ops.cast(part, "float32") for part in parts])
    hidden = keras.layers.Dense(16, activation="relu")(joined)
    return keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid")(hidden))


def main() -> float:
    """Returns the validation accuracy."""
    keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        write_customers(Path(folder))
        columns = (FEATURES, "left")
        train = tfe.ArrowDataset(folder, columns, subset=(0, 0.9), batch_size=256, shuffle=True)
        validation = tfe.ArrowDataset(folder, columns, subset=(0.9, 1), batch_size=256)
        model = make_model(train)
        model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])
        history = model.fit(train, validation_data=validation, epochs=3, shuffle=False, verbose=2)
    return history.history["val_accuracy"][-1]


if __name__ == "__main__":
    main()
