"""`seek` gives what an unbroken run gives from there on."""

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, with_symbolic_checkpoints
from tests.pipelines import SOURCES, make
from tests.table_files import damage_row_group, numbers, write

SHUFFLED = {"shuffle": True, "seed": 3}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 5},
        {"batch_size": 5, "drop_remainder": True, "shard": (2, 1)},
        {"shard": (5, 0)},
    ],
)
@pytest.mark.filterwarnings("ignore:pad=True")
def test_every_place(folder, kind, options):
    unbroken = make(kind, folder, **SHUFFLED, **options)
    epochs = [elements(unbroken) for _ in range(6)]
    length, source = len(epochs[0]), make(kind, folder, **SHUFFLED, **options)
    derived = source.repeat(2)
    for epoch, batch in [(1, 0), (0, 1), (2, length - 1), (0, length), (1, 2 * length + 1), (0, 0)]:
        source.seek(epoch, batch)
        iter(source)  # One that is never read takes nothing.
        first = epoch + batch // length
        assert elements(derived) == epochs[first][batch % length :] + epochs[first + 1]


def test_buckets_by_a_function(folder):
    def buckets():
        options = {"bucket_boundaries": [10], "bucket_length_fn": lambda ids: ids[0]}
        return make("text", folder, batch_size=5, **options, **SHUFFLED)

    expected, sought = elements(buckets().repeat(3)), buckets()
    sought.seek(batch=8)
    assert elements(sought.repeat(2)) == expected[8:] != []


def test_each_dataset_counts_its_own_elements():
    rows = tfe.ArrowDataset(numbers(7), "x")
    fused = rows.batch(3)
    rows.seek(batch=2)
    assert elements(fused) == [[2, 3, 4], [5, 6]]
    fused.seek(batch=2)
    assert len(fused) == 3 and elements(fused) == [[6]]
    rows.seek(batch=2)
    assert elements(rows.skip(3)) == [5, 6]


@pytest.mark.parametrize("kind", ["parquet", "text"])
@pytest.mark.parametrize("wrap", [lambda dataset: dataset, with_symbolic_checkpoints])
@pytest.mark.parametrize("read", [0, 1])
def test_a_checkpoint_holds_the_place(folder, tmp_path, kind, wrap, read):
    source = make(kind, folder, batch_size=5, **SHUFFLED)
    source.seek(2, 3)
    running = iter(wrap(source.repeat(2)))
    for _ in range(read):
        next(running)
    path = tf.train.Checkpoint(it=running).write(tmp_path / "saved")
    restored = iter(wrap(make(kind, folder, batch_size=5, **SHUFFLED).repeat(2)))
    tf.train.Checkpoint(it=restored).read(path)
    expected = elements(running)
    assert elements(restored) == expected and len(expected) == 7 - read


def test_nothing_before_the_place_is_decoded(tmp_path):
    path = write(numbers(30), tmp_path / "a", block_rows=10)
    damage_row_group(path, 0)
    rows = tfe.ArrowDataset(path, "x", batch_size=10)
    rows.seek(batch=2)
    assert elements(rows) == [list(range(20, 30))]


@pytest.mark.parametrize("kind", ["memory", "text"])
def test_empty_epochs_and_wrong_arguments(folder, kind):
    source = make(kind, folder, batch_size=100, drop_remainder=True)
    source.seek(1, 5)
    assert elements(source) == []
    with pytest.raises(ValueError, match="batch must be at least 0, got -1"):
        source.seek(batch=-1)
    with pytest.raises(TypeError, match=r"epoch must be an integer, got 1\.5"):
        source.seek(1.5)
