"""No batch, error or checkpoint of text depends on the number of threads."""

import gzip

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import with_threads
from tests.text.helpers import numbered_lines, write

VOCAB = tfe.Vocab([*"abc", *map(str, range(0, 120_000, 7))])


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """Megabytes, since other threads join in only as reading goes on."""
    folder = tmp_path_factory.mktemp("threads")
    first, second, third = (
        "\n".join(numbered_lines(40_000, i * 40_000)).encode() for i in range(3)
    )
    return [
        write(folder / "a.txt", first),
        write(folder / "b.gz", gzip.compress(second, 1)[:-20_000]),
        write(folder / "c.txt", third.replace(b"999 ", b"\xff ")),
    ]


def step(iterator):
    try:
        batch = next(iterator)
    except StopIteration:
        return None
    except tf.errors.OpError as error:
        return error.message
    parts = [part.numpy() for part in tf.nest.flatten(batch, expand_composites=True)]
    return [(part.shape, part.ravel().tolist()) for part in parts]


@pytest.mark.parametrize(
    "arguments",
    [
        {"shard": (3, 1)},
        {"vocab": VOCAB, "pad": True, "shuffle": True, "seed": 3, "shuffle_buffer_size": 999},
        {"vocab": VOCAB, "bucket_boundaries": [3, 6], "max_length": 8},
    ],
)
def test_one_two_and_eight_threads_agree(paths, tmp_path, arguments):
    def start(threads):
        dataset = tfe.TokenizedTextDataset(paths, batch_size=2000, **arguments)
        return iter(with_threads(dataset, threads))

    runs = {}
    for threads in (1, 2, 8):
        iterator = start(threads)
        early = [step(iterator) for _ in range(15)]
        saved = tf.train.Checkpoint(it=iterator).write(str(tmp_path / str(threads)))
        late = list(iter(lambda iterator=iterator: step(iterator), None))
        runs[threads] = early, late
        restored = start(9 - threads)
        tf.train.Checkpoint(it=restored).read(saved)
        assert list(iter(lambda restored=restored: step(restored), None)) == late
    assert runs[1] == runs[2] == runs[8]
    assert late and sum(isinstance(outcome, str) for outcome in early + late) >= 2
