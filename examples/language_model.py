"""Trains a small word-level language model on a gzip file.

    python examples/language_model.py [CORPUS] [--epochs N]

With no corpus, it writes one of made-up sentences.
"""

import argparse
import gzip
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras
import tensorflow as tf

import tfdata_ext as tfe

CONTEXT = 16


def write_corpus(path: Path, sentences: int = 3000) -> Path:
    rng = random.Random(0)
    habits = {"cat": "chases a mouse", "dog": "buries a bone", "owl": "watches the field"}
    with gzip.open(path, "wt", encoding="utf-8") as file:
        for animal in rng.choices(list(habits), k=sentences):
            size, time = rng.choice(["small", "old"]), rng.choice(["dawn", "noon", "night"])
            print(f"the {size} {animal} {habits[animal]} at {time}", file=file)
    return path


def next_word_pairs(corpus: Path, vocab: tfe.Vocab) -> tf.data.Dataset:
    lines = tfe.TokenizedTextDataset(
        corpus, vocab=vocab, skip_blank=True, add_eos=True, shuffle=True, seed=0
    )
    # Each line is a block of tokens, so windows run on across lines and need no padding.
    windows = lines.apply(tfe.sliding_window(CONTEXT + 1, shift=CONTEXT, input_batched=True))
    return windows.batch(32).map(lambda ids: (ids[:, :-1], ids[:, 1:]))


def train(corpus: Path, epochs: int) -> list[float]:
    """Prints the likeliest sentence, and returns each epoch's loss."""
    vocab = tfe.Vocab.build(tfe.TokenizedTextDataset(corpus), max_size=10_000)
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Embedding(len(vocab), 32),
            keras.layers.GRU(64, return_sequences=True),
            keras.layers.Dense(len(vocab)),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss)
    pairs = next_word_pairs(corpus, vocab)
    # Text has no len(), and Keras must be told how many steps make an epoch.
    steps = int(pairs.reduce(0, lambda count, _: count + 1))
    history = model.fit(
        pairs.repeat(), epochs=epochs, steps_per_epoch=steps, shuffle=False, verbose=2
    )

    end_of_line = vocab.tokens.index("<EOS>")
    ids = [end_of_line]
    for _ in range(CONTEXT):
        ids.append(int(tf.argmax(model(tf.constant([ids]))[0, -1])))
        if ids[-1] == end_of_line:
            break
    print(" ".join(vocab.tokens[word] for word in ids[1:]))
    return history.history["loss"]


def main(arguments: Sequence[str] | None = None) -> list[float]:
    parser = argparse.ArgumentParser(description="Trains a small word-level language model.")
    parser.add_argument("corpus", nargs="?", type=Path, help="one sentence a line")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        return train(options.corpus or write_corpus(Path(folder, "corpus.txt.gz")), options.epochs)


if __name__ == "__main__":
    main()
