"""Text under checkpoints, graphs, the tf.data service, threads, and direct calls of its ops."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, plain, with_symbolic_checkpoints
from tests.text.helpers import COMPRESSORS, numbered_lines, split, write, write_parts
from tfdata_ext._base.native import ops

Text = tfe.TokenizedTextDataset
VOCAB = tfe.Vocab([*"abc", *map(str, range(200))])
SHUFFLED = {"shuffle": True, "seed": 5, "shuffle_buffer_size": 3}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        {"shard": (9, 2)},
        {"shard": (7, 2), **SHUFFLED},
        {"batch_size": 9, "vocab": VOCAB, **SHUFFLED},
        {"batch_size": 15, "shuffle": True, "seed": 1},
        {"bucket_boundaries": [2], "bucket_batch_sizes": [2, 9], "pad": True, **SHUFFLED},
    ],
)
def test_checkpoints_at_every_position(tmp_path, arguments, symbolic):
    # Wide gaps make lines cost more to read than to hold, so that buffers are saved too.
    lines = [line + " " * 200 for line in numbered_lines(60)]
    packed = COMPRESSORS["gzip"][1]("\r\n".join(lines[30:]).encode())
    paths = [write(tmp_path / "a.txt", lines[:30]), write(tmp_path / "b.gz", packed)]
    check_checkpoints(lambda: Text(paths, **arguments), symbolic)


def test_checkpoints_of_parallel_text_with_faults_over_two_epochs(tmp_path):
    lines = numbered_lines(12)
    paths = {
        "x": write_parts(tmp_path, lines, [5, 7], "x"),
        "y": write(tmp_path / "y", "\n".join(lines).encode().replace(b"3", b"\xff")),
    }
    check_checkpoints(lambda: Text(paths, batch_size=4, **SHUFFLED).ignore_errors().repeat(2))


def test_checkpoints_with_a_length_function(tmp_path):
    path = write(tmp_path / "a.txt", numbered_lines(10))
    arguments = {"batch_size": 3, "bucket_boundaries": [5], "bucket_length_fn": tf.size}
    check_checkpoints(lambda: Text(path, pad=True, **arguments, **SHUFFLED))


@pytest.mark.parametrize("wrap", [lambda dataset: dataset, with_symbolic_checkpoints])
def test_later_epochs_follow_on_with_no_seed_and_moved_files(tmp_path, wrap):
    path = write(tmp_path / "a.txt", numbered_lines(30))
    dataset = wrap(Text(path, shuffle=True))
    elements(dataset)
    iterator = iter(dataset)
    next(iterator)
    saved = tf.train.Checkpoint(it=iterator).write(str(tmp_path / "saved"))
    expected = [elements(iterator), elements(dataset)]

    dataset = wrap(Text(shutil.copy(path, tmp_path / "moved.txt"), shuffle=True))
    iterator = iter(dataset)
    tf.train.Checkpoint(it=iterator).read(saved)
    assert [elements(iterator), elements(dataset)] == expected


def test_a_checkpoint_of_other_text_or_arguments_is_refused(tmp_path):
    path = write(tmp_path / "a.txt", "a\nb")
    saved = tf.train.Checkpoint(it=iter(Text(path, vocab=VOCAB))).write(str(tmp_path / "saved"))
    for other in (
        Text(write(tmp_path / "b.txt", "a\nc"), vocab=VOCAB),
        Text(path, vocab=tfe.Vocab(["a"])),
        Text(path, vocab=VOCAB, add_eos=True),
    ):
        with pytest.raises(tf.errors.FailedPreconditionError, match="other data"):
            tf.train.Checkpoint(it=iter(other)).read(saved)


def test_made_inside_a_function_each_call_takes_the_next_epoch(tmp_path):
    path = write(tmp_path / "a.txt", numbered_lines(20))
    VOCAB.save(tmp_path / "vocab.txt")

    def make():
        paths = {"x": path, "y": path}
        return Text(paths, vocab=tmp_path / "vocab.txt", batch_size=20, **SHUFFLED)

    read = tf.function(lambda: next(iter(make())))
    assert [plain(read()), plain(read())] == elements(make().repeat(2))


@pytest.mark.parametrize("length_fn", [None, tf.size])
def test_a_saved_model_carries_the_vocabulary(tmp_path, length_fn):
    path = write(tmp_path / "a.txt", numbered_lines(20))
    VOCAB.save(tmp_path / "vocab.txt")
    buckets = {"batch_size": 4, "bucket_boundaries": [5], "bucket_length_fn": length_fn}

    def make():
        return Text(path, vocab=tmp_path / "vocab.txt", pad=True, **buckets, **SHUFFLED)

    module = tf.Module()
    module.dataset = make()
    module.made_inside = tf.function(lambda: next(iter(make())), input_signature=[])
    module.captured = tf.function(lambda: next(iter(module.dataset)), input_signature=[])
    module.round_trip = tf.function(
        lambda tokens: VOCAB.decode(VOCAB.encode(tokens)),
        input_signature=[tf.TensorSpec([None], tf.string)],
    )
    first = elements(module.dataset)[0]
    tf.saved_model.save(module, str(tmp_path / "model"))
    (tmp_path / "vocab.txt").unlink()
    loaded = tf.saved_model.load(str(tmp_path / "model"))
    assert plain(loaded.made_inside()) == plain(loaded.captured()) == first
    assert plain(loaded.round_trip(["a", "?"])) == [b"a", b"<UNK>"]


def test_ragged_batches_survive_cache_and_save(tmp_path):
    dataset = Text(write(tmp_path / "a.txt", numbered_lines(9)), batch_size=4)
    dataset.save(str(tmp_path / "saved"))
    assert elements(tf.data.Dataset.load(str(tmp_path / "saved"))) == elements(dataset)
    assert elements(dataset.cache(str(tmp_path / "cache")).repeat(2)) == elements(dataset) * 2


def test_dynamic_sharding_delivers_each_line_once(tmp_path, service):
    dispatcher = service.DispatchServer()
    address = dispatcher.target.split("://")[1]
    workers = [service.WorkerServer(service.WorkerConfig(address)) for _ in range(2)]
    lines = numbered_lines(100)
    paths = write_parts(tmp_path, lines, [13, 0, 7, 20, 31, 29])

    def served(dataset):
        distribute = service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target)
        return sorted(elements(dataset.apply(distribute).unbatch()))

    assert served(Text(paths, batch_size=8, shuffle=True).repeat(2)) == sorted(split(lines) * 2)
    assert served(Text(paths, batch_size=8, shard=(3, 1))) == sorted(split(lines)[1::3])
    del workers


def test_threads_share_an_iterator(tmp_path):
    lines = numbered_lines(400)
    iterator = iter(Text(write(tmp_path / "a.txt", lines), **SHUFFLED))
    with ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(elements, [iterator] * 4))
    assert sorted(line for share in shares for line in share) == sorted(split(lines))
    assert elements(iterator) == []


def test_dropping_an_iterator_stops_a_search_that_would_take_hours(tmp_path):
    packed = COMPRESSORS["zstd"][1](b"\n" * 2**24) * 10_000
    paths = [write(tmp_path / "a.txt", "a"), write(tmp_path / "blank.zst", packed)]
    iterator = iter(Text(paths, skip_blank=True).prefetch(2))
    assert plain(next(iterator)) == [b"a"]
    del iterator


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"compressions": [["", ""]]}, "2 compressions"),
        ({"compressions": [["rar"]]}, "rar"),
        (
            {"paths": [tf.constant([], tf.string)], "compressions": [tf.constant([], tf.string)]},
            "a file",
        ),
        ({"encoding": "none"}, "none"),
        ({"vocabularies": [["a", "a"]]}, "repeats"),
        ({"vocabularies": [["a"]]}, "must be int64"),
        ({"shard_count": 0}, "no shard"),
        ({"first_shards": [0, 0]}, "2 first_shards"),
        ({"first_shards": [1]}, "first_shards has 1"),
        ({"max_length": -1}, "negative"),
        ({"shuffle_buffer_size": -1}, "negative"),
        ({"batch_sizes": [0]}, "positive"),
        ({"batch_sizes": [2]}, "unless batched"),
        ({"bucket_boundaries": [2]}, "2 buckets"),
        ({"batched": True}, "must be variant"),
        ({"output_shapes": [[3]]}, "cannot be"),
        ({"output_types": [tf.string] * 2, "output_shapes": [[None]] * 2}, "1 sides"),
    ],
)
def test_the_op_refuses_inconsistent_arguments(change, message):
    arguments = {
        "state": ops.ext_source_state(0, 0, []),
        "paths": [["a.txt"]],
        "compressions": [[""]],
        "vocabularies": [tf.constant([], tf.string)],
        "output_types": [tf.string],
        "output_shapes": [[None]],
    }
    ops.ext_tokenized_text_dataset(**arguments)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ops.ext_tokenized_text_dataset(**{**arguments, **change})


def test_the_small_ops_refuse_inconsistent_arguments():
    numbers = tf.data.Dataset.range(3)._variant_tensor
    with pytest.raises(tf.errors.InvalidArgumentError, match="vector of strings"):
        ops.ext_rank_tokens_dataset(numbers, 1, 1, output_types=[tf.int64], output_shapes=[[]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="repeats"):
        ops.ext_encode_tokens(["a"], ["a", "a"])
    with pytest.raises(tf.errors.InvalidArgumentError, match="scalar"):
        ops.ext_count_line_endings(["a", "b"], "", "UTF-8")
