"""From three raw tables to a served model that says which movies a user will rate next.

It trains under Keras's TensorFlow or JAX back end. What it exports takes a user, a time and that
user's earlier ratings, and runs wherever TensorFlow does. movielens_data.py credits the data.

pip install --no-deps recbole
python -m examples.recommender --out out/movies
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tensorflow as tf
from absl import app, logging
from absl.flags import argparse_flags
from keras import ops

import tfdata_ext as tfe
from examples.movielens_data import write_movielens

MOVIE = tfe.Category("movie")
EVENT = {
    "movie": MOVIE,
    "genres": tfe.Lookup("movies", tfe.Category("genres", length=3), on="movie"),
    "numbers": tfe.Stack([tfe.Scale("rating"), tfe.Age(), tfe.Observed()]),
}
SIZE, WIDTH, TOP = 20, 32, 10
INPUTS = {
    "past": tfe.History(EVENT, SIZE, by="user", time="second"),
    "occupation": tfe.Lookup("users", tfe.Category("occupation"), on="user"),
}
# 1 April 1998. The last three weeks are held out.
IS_TRAINING = pc.field("second") < 891_388_800
# What a request to the served model holds.
REQUEST = {
    "user": tf.TensorSpec([None], tf.int64, "user"),
    "second": tf.TensorSpec([None], tf.int64, "second"),
    "history": dict.fromkeys(
        ["movie", "rating", "second"], tf.RaggedTensorSpec([None, None], tf.int64)
    ),
}


class Recommender(keras.Model):
    """Scores each movie by the product of its embedding and one of the user's taste."""

    def __init__(self, inputs: dict, movie: tfe.Category) -> None:
        super().__init__()
        genre, occupation = inputs["past"].columns["genres"].columns, inputs["occupation"].columns
        self.seen, self.genres, self.occupations, self.candidates = (
            keras.layers.Embedding(own.size, WIDTH) for own in (movie, genre, occupation, movie)
        )
        self.attention = keras.Sequential([keras.layers.Dense(8, "tanh"), keras.layers.Dense(1)])
        self.candidates.build()
        self.log_counts = np.log1p(movie.counts, dtype=np.float32)

    def taste(self, inputs: dict) -> keras.KerasTensor:
        past = inputs["past"]
        rating, age, is_there = ops.split(past["numbers"], 3, axis=-1)
        weights = self.attention(ops.concatenate([rating, ops.log1p(age) / 4], axis=-1))
        weights = ops.softmax(weights - 1e4 * (1 - is_there), axis=1) * is_there
        events = self.seen(past["movie"]) + ops.mean(self.genres(past["genres"]), axis=2)
        return ops.sum(weights * events, axis=1) + self.occupations(inputs["occupation"])

    def call(self, inputs: dict, training: bool = False) -> keras.KerasTensor:
        taste = self.taste(inputs)
        return taste if training else ops.matmul(taste, ops.transpose(self.candidates.embeddings))

    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True) -> keras.KerasTensor:
        """The batch's other labels are the negatives, so a popular movie is one too often."""
        logits = ops.matmul(y_pred, ops.transpose(self.candidates(y)))
        logits -= ops.take(self.log_counts, y)
        return -ops.mean(ops.diagonal(ops.log_softmax(logits)))


def best_ids(scores: tf.Tensor) -> tf.Tensor:
    """Ids 0 and 1 stand for no movie."""
    return tf.math.top_k(scores[:, 2:], TOP).indices + 2


def export(model: keras.Model, encode: tfe.Encoder, movie: tfe.Category, folder: Path) -> None:
    """Saves the encoder and the model as one function, from a raw request to movies."""
    spec = tf.function(encode).get_concrete_function(REQUEST).structured_outputs
    # JAX has no 64-bit integers by default.
    narrow = {tf.int64: tf.int32, tf.float32: tf.float32}
    spec = tf.nest.map_structure(lambda own: tf.TensorSpec(own.shape, narrow[own.dtype]), spec)
    with tempfile.TemporaryDirectory() as scratch:
        model.export(scratch, input_signature=[spec], verbose=False)
        served = tf.Module()
        served.network, served.encode = tf.saved_model.load(scratch), encode

        def recommend(request: dict) -> tf.Tensor:
            typed = tf.nest.map_structure(
                lambda x, own: tf.cast(x, own.dtype), encode(request), spec
            )
            return tf.gather(movie.values, best_ids(served.network.serve(typed)) - 2)

        served.recommend = tf.function(recommend, input_signature=[REQUEST])
        # JAX's gradients cannot be saved a second time, and serving needs none.
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(served, str(folder), options=options)


def run(options: argparse.Namespace) -> tuple[float, float]:
    """Returns recall@10, and that of the most popular movies."""
    keras.utils.set_random_seed(0)
    tables = write_movielens(options.out)
    ratings = tables.pop("ratings")

    columns = tfe.adapt((INPUTS, MOVIE), ratings, tables=tables, filter=IS_TRAINING)
    tfe.save_columns(columns, options.out / "columns.json")
    inputs, movie = columns
    train = tfe.ArrowDataset(
        ratings, columns, tables=tables, filter=IS_TRAINING, batch_size=256, shuffle=True
    )
    model = Recommender(inputs, movie)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(train, epochs=options.epochs, shuffle=False, verbose=2)

    # A held-out row's history reaches back into the training period.
    held_out = {"tables": tables, "filter": ~IS_TRAINING, "batch_size": 1 << 15}
    scores = model.predict(tfe.ArrowDataset(ratings, inputs, **held_out), verbose=0)
    best = movie.invert(best_ids(scores).numpy()).astype(np.int64)
    np.save(options.out / "held_out_best.npy", best)
    (rated,) = tfe.ArrowDataset(ratings, "movie", **held_out)
    recall, popular_recall = (
        float(np.mean((own == rated.numpy()[:, None]).any(axis=1)))
        for own in (best, np.array(movie.values[:TOP]))
    )
    print(f"recall@{TOP}: {recall:.3f}. The most popular movies: {popular_recall:.3f}.")

    export(model, tfe.Encoder(inputs, tables=tables), movie, options.out / "served")
    logging.info("Exported the model to %s.", options.out / "served")
    past = {"movie": [50, 172], "rating": [5, 5], "second": [893_000_000, 893_000_030]}
    request = {"user": tf.constant([1], tf.int64), "second": tf.constant([893_000_060], tf.int64)}
    request["history"] = {name: tf.ragged.constant([own], tf.int64) for name, own in past.items()}
    loaded = tf.saved_model.load(str(options.out / "served"))
    (next_movies,) = loaded.recommend(request).numpy()
    titles = {row["movie"]: row["title"] for row in pq.read_table(tables["movies"]).to_pylist()}
    seen, advised = ([titles[own] for own in ids] for ids in (past["movie"], next_movies[:3]))
    print(f"Served: after {seen}, {advised}.")
    return recall, popular_recall


def parse_flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/movies"), help="for data and model")
    parser.add_argument("--epochs", type=int, default=3)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] = ()) -> tuple[float, float]:
    return run(parse_flags(arguments))


def _script(options: argparse.Namespace) -> None:
    run(options)  # absl would take a result for the exit status.


if __name__ == "__main__":
    app.run(_script, flags_parser=lambda argv: parse_flags(argv[1:]))
