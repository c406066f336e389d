"""Trains a small transformer on packed paragraphs, and goes on where it stopped if it is killed.

    python examples/language_model.py [CORPUS] [--epochs N] [--out FOLDER]

A corpus has one paragraph a line. The default is the Python language reference, as the standard
library holds it for `help` (by the Python Software Foundation, under Python's license).
"""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path
from pydoc_data.topics import topics

import keras
import tensorflow as tf
from absl import app, logging
from absl.flags import argparse_flags
from keras import ops

import tfdata_ext as tfe
from tfdata_ext.callbacks import Resume

CONTEXT = 64
WIDTH = 64
BATCH = 16


def write_python_reference(path: Path) -> Path:
    paragraphs = (text for topic in topics.values() for text in topic.split("\n\n"))
    # Topics overlap, and a paragraph should count once.
    lines = dict.fromkeys(" ".join(text.lower().split()) for text in paragraphs)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def next_word_task(batch: dict[str, tf.Tensor]) -> tuple[dict, tf.Tensor, tf.Tensor]:
    """Inputs, targets and the loss's weights, which leave out what follows a paragraph's end."""
    segments = batch["segment_ids"]
    counts = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] > 0)
    inputs = {key: tensor[:, :-1] for key, tensor in batch.items()}
    return inputs, batch["values"][:, 1:], tf.cast(counts, tf.float32)


def training_batches(corpus: Path, vocab: tfe.Vocab) -> tf.data.Dataset:
    paragraphs = tfe.TokenizedTextDataset(
        corpus,
        vocab=vocab,
        skip_blank=True,
        add_bos=True,
        add_eos=True,
        batch_size=256,
        shuffle=True,
        seed=0,
    )
    rows = paragraphs.repeat().apply(tfe.pack(CONTEXT + 1))
    return rows.batch(BATCH, drop_remainder=True).map(next_word_task).prefetch(2)


def transformer(vocabulary_size: int, layers: int = 2) -> keras.Model:
    inputs = {
        key: keras.Input([CONTEXT], dtype="int32", name=key)
        for key in ("values", "segment_ids", "positions")
    }
    segments = inputs["segment_ids"]
    same_segment = ops.equal(segments[:, :, None], segments[:, None, :])
    x = keras.layers.Embedding(vocabulary_size, WIDTH)(inputs["values"])
    x += keras.layers.Embedding(CONTEXT, WIDTH)(inputs["positions"])
    for _ in range(layers):
        normal = keras.layers.LayerNormalization()(x)
        attention = keras.layers.MultiHeadAttention(num_heads=2, key_dim=WIDTH // 2)
        x += attention(normal, normal, attention_mask=same_segment, use_causal_mask=True)
        hidden = keras.layers.Dense(2 * WIDTH, "relu")(keras.layers.LayerNormalization()(x))
        x += keras.layers.Dense(WIDTH)(hidden)
    logits = keras.layers.Dense(vocabulary_size)(keras.layers.LayerNormalization()(x))
    return keras.Model(inputs, logits)


def continuation(model: keras.Model, vocab: tfe.Vocab, prompt: str, words: int = 12) -> str:
    """The prompt and the likeliest known words after it."""
    id_of = {token: number for number, token in enumerate(vocab.tokens)}
    unknown = id_of["<UNK>"]
    ids = [id_of["<BOS>"], *(id_of.get(word, unknown) for word in prompt.split())]
    for _ in range(words):
        rows = tf.data.Dataset.from_tensors(ids).apply(tfe.pack(CONTEXT)).batch(1)
        logits = ops.convert_to_numpy(model(next(rows.as_numpy_iterator())))[0, len(ids) - 1]
        logits[unknown] = logits.min()
        ids.append(int(logits.argmax()))
    known = itertools.takewhile(lambda number: number != id_of["<EOS>"], ids[1:])
    return " ".join(vocab.tokens[number] for number in known)


def train(corpus: Path | None, out: Path, epochs: int, steps_per_epoch: int) -> dict[int, float]:
    """Saves the weights, prints a sample, and returns the loss of each epoch that it ran."""
    out.mkdir(parents=True, exist_ok=True)
    corpus = corpus or write_python_reference(out / "corpus.txt")
    # The same corpus gives the same ids, so a restart can count again.
    vocab = tfe.Vocab.build(tfe.TokenizedTextDataset(corpus), max_size=2000)
    vocab.save(out / "vocab.txt")
    batches = training_batches(corpus, vocab)

    keras.utils.set_random_seed(0)
    model = transformer(len(vocab))
    model.compile(
        keras.optimizers.Adam(0.003), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    )
    logging.info("Backups go to %s. If this stops, run the same command again.", out / "backup")
    history = model.fit(
        batches,
        epochs=epochs,
        steps_per_epoch=steps_per_epoch,
        callbacks=[Resume(batches, out / "backup")],
        shuffle=False,
        verbose=2,
    )
    model.save_weights(out / "model.weights.h5")
    print(continuation(model, vocab, "if the"))
    return dict(zip(history.epoch, history.history.get("loss", []), strict=True))


def parse_flags(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="one paragraph a line")
    parser.add_argument("--epochs", type=int, default=6, help="each ends with a backup")
    parser.add_argument("--steps_per_epoch", type=int, default=100)
    parser.add_argument("--out", type=Path, default=Path("out/language_model"))
    return parser.parse_args(arguments)


def _script(options: argparse.Namespace) -> None:
    train(options.corpus, options.out, options.epochs, options.steps_per_epoch)


if __name__ == "__main__":
    app.run(_script, flags_parser=lambda argv: parse_flags(argv[1:]))
