"""Trains a text classifier on a saved Hugging Face dataset of token lists.

pip install datasets
python examples/text_classifier.py [--epochs N]
"""

import argparse
import tempfile
from collections.abc import Sequence

import datasets
import keras
import numpy as np
from absl import app, logging
from absl.flags import argparse_flags

import tfdata_ext as tfe

VOCABULARY = 200


def made_up_reviews(count: int, seed: int) -> datasets.Dataset:
    """Random tokens, among which each class has five of its own."""
    rng = np.random.default_rng(seed)
    labels, reviews = rng.integers(0, 2, count), []
    for label in labels:
        ids = rng.integers(11, VOCABULARY, rng.integers(5, 40))
        ids[rng.integers(0, len(ids), 3)] = rng.integers(1, 6, 3) + 5 * label
        reviews.append(ids)
    data = datasets.Dataset.from_dict({"input_ids": reviews, "label": labels})
    return data.cast_column("label", datasets.ClassLabel(names=["negative", "positive"]))


def run(options: argparse.Namespace) -> float:
    """Returns the test accuracy."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Embedding(VOCABULARY, 16, mask_zero=True),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(1, activation="sigmoid"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    with tempfile.TemporaryDirectory() as folder:
        splits = datasets.DatasetDict(train=made_up_reviews(4000, 0), test=made_up_reviews(500, 1))
        splits.save_to_disk(folder)
        columns = (tfe.Column("input_ids", pad=0, pad_to_multiple=8), "label")
        train = tfe.from_huggingface(folder, columns, split="train", batch_size=64, shuffle=True)
        test = tfe.from_huggingface(folder, columns, split="test", batch_size=64)
        logging.info("Training on %d batches of reviews.", len(train))
        history = model.fit(
            train, validation_data=test, epochs=options.epochs, shuffle=False, verbose=2
        )
    return history.history["val_accuracy"][-1]


def parse_flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] = ()) -> float:
    return run(parse_flags(arguments))


def _script(options: argparse.Namespace) -> None:
    run(options)  # absl would take a result for the exit status.


if __name__ == "__main__":
    app.run(_script, flags_parser=lambda argv: parse_flags(argv[1:]))
