"""A listwise ranker: it learns to order each user's movies by their ratings, with a keras-rs loss.

It is scored on users whom it has never seen. movielens_data.py credits the data.

pip install keras-rs
pip install --no-deps recbole
python -m examples.ranker --out out/ranker
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import keras
import keras_rs
import numpy as np
import tensorflow as tf
from absl import app
from absl.flags import argparse_flags

import tfdata_ext as tfe
from examples.movielens_data import write_movielens

INPUTS = {
    "movie": tfe.Category("movie", min_count=5),
    "genres": tfe.Lookup("movies", tfe.Category("genres", length=3), on="movie"),
    "occupation": tfe.Static(tfe.Lookup("users", tfe.Category("occupation"), on="user")),
}
RATING = tfe.Column("rating", dtype=tf.float32)
SIZE, WIDTH, TOP = 50, 8, 10


class Ranker(keras.Model):
    """A movie's score is its own appeal, plus how well its genres suit the user's occupation."""

    def __init__(self, inputs: dict) -> None:
        super().__init__()
        self.appeal = keras.layers.Embedding(inputs["movie"].size, 1)
        self.genres = keras.layers.Embedding(inputs["genres"].columns.size, WIDTH)
        self.tastes = keras.layers.Embedding(inputs["occupation"].selector.columns.size, WIDTH)

    def call(self, inputs: dict) -> keras.KerasTensor:
        genres = keras.ops.mean(self.genres(inputs["genres"]), axis=2)
        fit = keras.ops.einsum("blw,bw->bl", genres, self.tastes(inputs["occupation"]))
        return fit + self.appeal(inputs["movie"])[..., 0]


def masked(inputs: dict, ratings: tf.Tensor, is_there: tf.Tensor) -> tuple[dict, tf.Tensor]:
    """keras-rs leaves out the places whose label is negative."""
    return inputs, tf.where(is_there, ratings, -1.0)


def run(options: argparse.Namespace) -> tuple[float, float]:
    """Returns NDCG@10, and that of a random order."""
    keras.utils.set_random_seed(0)
    tables = write_movielens(options.out)
    ratings = tables.pop("ratings")
    training = {"tables": tables, "subset": (0, 0.8), "subset_by": "user"}
    inputs = tfe.adapt(INPUTS, ratings, **training)
    columns = inputs, RATING, tfe.Observed()

    # A user with more than SIZE ratings gives other ones in each epoch.
    lists = {"by": "user", "size": SIZE, "sample": True, "batch_size": 32, "shuffle": True}
    model = Ranker(inputs)
    model.compile(keras.optimizers.Adam(0.02), keras_rs.losses.ListMLELoss())
    train = tfe.ListDataset(ratings, columns, **lists, **training).map(masked)
    model.fit(train, epochs=options.epochs, shuffle=False, verbose=2)

    held_out = training | {"subset": (0.8, 1), "batch_size": 1000}
    whole_lists = tfe.ListDataset(ratings, columns, by="user", **held_out).map(masked)
    ((features, labels),) = whole_lists.as_numpy_iterator()
    scores = model.predict_on_batch(features)
    chance = np.random.default_rng(0).random(scores.shape, np.float32)
    ndcg, by_chance = (float(keras_rs.metrics.NDCG(TOP)(labels, own)) for own in (scores, chance))
    print(f"NDCG@{TOP} of {len(scores)} new users: {ndcg:.3f}. A random order: {by_chance:.3f}.")

    candidates = np.array([29, 50, 231, 318])
    request = tfe.Encoder(inputs, tables=tables).as_list({"user": [1], "movie": candidates})
    (served,) = model.predict_on_batch(tf.nest.map_structure(np.asarray, request))
    print(f"Served: for user 1, the movies {candidates[np.argsort(-served)].tolist()}.")
    return ndcg, by_chance


def parse_flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/ranker"), help="for the data")
    parser.add_argument("--epochs", type=int, default=5)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] = ()) -> tuple[float, float]:
    return run(parse_flags(arguments))


if __name__ == "__main__":
    # absl would take a result for the exit status.
    app.run(lambda options: run(options) and None, flags_parser=lambda argv: parse_flags(argv[1:]))
