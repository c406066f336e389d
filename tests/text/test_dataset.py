"""Lines, tokens, batches, buckets, shuffling, shards and parallel text."""

import gzip
import re
import sys

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements
from tests.text.helpers import numbered_lines, split, write, write_parts

Text = tfe.TokenizedTextDataset
SPACES = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).isspace()]
PIECES = st.one_of(
    st.sampled_from([*SPACES, "\r\n", ",", "aa", "<|>", "\u3001", "\0", "\ufeff", "w" * 61]),
    st.text(st.characters(codec="utf-8"), max_size=5),
)


def lines_of(text):
    lines = re.split("\r\n|\r|\n", text.removeprefix("\ufeff"))
    return lines[:-1] if lines[-1] == "" else lines


def rows(dataset):
    return [row for batch in elements(dataset) for row in batch]


@settings(max_examples=150)
@given(
    pieces=st.lists(PIECES, max_size=40),
    delimiter=st.sampled_from([None, None, " ", ",", "\t", "aa", "<|>", "\u3001"]),
    before_boundary=st.none() | st.integers(0, 40),
)
def test_equals_str_split(tmp_path_factory, pieces, delimiter, before_boundary):
    # The kernel reads 64 KiB at a time.
    start = "" if before_boundary is None else "x" * (2**16 - before_boundary)
    text = start + "".join(pieces)
    path = write(tmp_path_factory.getbasetemp() / "property.txt", text)
    assert rows(Text(path, delimiter=delimiter, batch_size=64)) == split(lines_of(text), delimiter)


def test_every_character_is_a_space_exactly_if_python_says_so(tmp_path):
    codes = [code for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
    text = "x".join(chr(code) for code in codes)
    assert rows(Text(write(tmp_path / "all.txt", text), batch_size=9)) == split(lines_of(text))


def test_runs_of_spaces_and_single_delimiters(tmp_path):
    path = write(tmp_path / "a.txt", ["  a  b ", "", " \t"])
    assert elements(Text(path)) == [[b"a", b"b"], [], []]
    assert elements(Text(path, skip_blank=True)) == [[b"a", b"b"]]
    first = [b"", b"", b"a", b"", b"b", b""]
    assert elements(Text(path, delimiter=" ")) == [first, [b""], [b"", b"\t"]]
    assert elements(Text(path, delimiter=" ", skip_blank=True)) == [first, [b"", b"\t"]]


def test_max_length_does_not_count_bos_and_eos(tmp_path):
    path = write(tmp_path / "a.txt", ["a b", "a b c", ""])
    marked = {"max_length": 2, "add_bos": True, "add_eos": True}
    assert elements(Text(path, **marked)) == split(["<BOS> a b <EOS>", "<BOS> <EOS>"])
    ids = Text(path, truncate=True, vocab=tfe.Vocab(["b"]), **marked)
    assert elements(ids) == [[1, 3, 4, 2], [1, 3, 4, 2], [1, 2]]
    assert elements(Text(path, max_length=0)) == [[]]


def test_ids_equal_a_dictionary_look_up(tmp_path):
    words = [letter * size for size in range(1, 30) for letter in "aé\0"]
    ids = {word: 4 + i for i, word in enumerate(words[::2])} | {"<EOS>": 2}
    line = [*words, "<EOS>"]
    dataset = Text(write(tmp_path / "a.txt", " ".join(line)), vocab=tfe.Vocab(words[::2]))
    assert dataset.element_spec == tf.TensorSpec([None], tf.int64)
    assert elements(dataset) == [[ids.get(word, 3) for word in line]]


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("vocab", [None, tfe.Vocab(["a", "b", "c"])])
def test_batches_equal_tensorflows_across_files(tmp_path, vocab, pad, drop):
    paths = write_parts(tmp_path, [*numbered_lines(22), ""], [3, 0, 20])
    lines = Text(paths, vocab=vocab)
    expected = (lines.padded_batch if pad else lines.ragged_batch)(5, drop_remainder=drop)
    dataset = Text(paths, vocab=vocab, batch_size=5, pad=pad, drop_remainder=drop)
    assert dataset.element_spec == expected.element_spec
    assert elements(dataset) == elements(expected)
    assert elements(dataset.unbatch()) == elements(expected.unbatch())


def test_pad_to_multiple(tmp_path):
    path = write(tmp_path / "a.txt", ["a", "a a a a", "a a a", "", ""])
    padded = {"vocab": tfe.Vocab(["a"]), "pad": True, "pad_to_multiple": 3}
    assert elements(Text(path, batch_size=2, **padded)) == [
        [[4, 0, 0, 0, 0, 0], [4, 4, 4, 4, 0, 0]],
        [[4, 4, 4], [0, 0, 0]],
        [[]],
    ]
    assert [len(line) for line in elements(Text(path, **padded))] == [3, 6, 3, 0, 0]


def test_a_huge_batch_size_or_buffer_allocates_nothing(tmp_path):
    path = write(tmp_path / "a.txt", ["a"])
    dataset = Text(path, batch_size=2**62, shuffle=True, shuffle_buffer_size=2**62)
    assert elements(dataset) == [[[b"a"]]]


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("length_fn", [None, lambda tokens: 12 - tf.size(tokens)])
def test_buckets_equal_tensorflows(tmp_path, length_fn, drop):
    path = write(tmp_path / "a.txt", numbered_lines(100))
    expected = Text(path, add_eos=True).bucket_by_sequence_length(
        length_fn or tf.size, [4, 7], [5, 3, 4], drop_remainder=drop
    )
    dataset = Text(
        path,
        add_eos=True,
        pad=True,
        bucket_boundaries=[4, 7],
        bucket_batch_sizes=[5, 3, 4],
        bucket_length_fn=length_fn,
        drop_remainder=drop,
    )
    assert dataset.element_spec == tf.TensorSpec([None, None], tf.string)
    assert elements(dataset) == elements(expected)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"drop_remainder": True}, {"pad": True, "pad_to_multiple": 4, "drop_remainder": True}],
)
def test_a_length_function_can_repeat_the_default_buckets(tmp_path, arguments):
    paths = {
        "y": write(tmp_path / "y.txt", numbered_lines(50)),
        "x": write(tmp_path / "x.txt", numbered_lines(50, start=50)),
    }
    vocab = {"x": tfe.Vocab(["a"]), "y": None}
    arguments = {"vocab": vocab, "batch_size": 4, "bucket_boundaries": [5, 8], **arguments}
    composed = Text(
        paths,
        bucket_length_fn=lambda pair: tf.maximum(tf.size(pair["x"]), tf.size(pair["y"])),
        **arguments,
    )
    assert composed.element_spec == Text(paths, **arguments).element_spec
    assert elements(composed) == elements(Text(paths, **arguments))


@pytest.mark.parametrize("buffer_size", [7, 1000])
def test_each_epoch_is_a_new_order_that_the_seed_fixes(tmp_path, buffer_size):
    lines = numbered_lines(60)
    paths = write_parts(tmp_path, lines, [20, 20, 20])

    def make(seed):
        return Text(paths, shuffle=True, shuffle_buffer_size=buffer_size, seed=seed)

    dataset = make(1)
    iter(dataset)  # Never read, so it takes no epoch.
    first, second = elements(dataset), elements(dataset.map(lambda line: line))
    assert sorted(first) == sorted(second) == sorted(split(lines))
    assert split(lines) != first != second
    assert elements(make(1).repeat(2)) == first + second
    assert elements(make(2)) != first


def test_shuffling_is_uniform_and_also_orders_files(tmp_path):
    lines = ["a", "b", "c"]
    for paths, size in (
        (write(tmp_path / "a", lines), 3),
        (write_parts(tmp_path, lines, [1] * 3), 1),
    ):
        dataset = Text(
            paths, shuffle=True, shuffle_buffer_size=size, seed=0, batch_size=3, pad=True
        )
        orders = next(iter(dataset.repeat(1200).batch(1200)))
        counts = tf.unique_with_counts(tf.strings.reduce_join(orders, [1, 2])).count.numpy()
        assert len(counts) == 6 and counts.min() > 150 and counts.max() < 250


def test_shards_are_every_kth_line_whatever_the_seeds(tmp_path):
    lines = numbered_lines(41)
    paths = write_parts(tmp_path, lines, [7, 0, 20, 14])
    for index in range(3):
        expected = [line for line in split(lines)[index::3] if len(line) <= 6]
        assert elements(Text(paths, max_length=6, shard=(3, index))) == expected
        shuffled = Text(paths, max_length=6, shard=(3, index), shuffle=True, seed=index)
        assert sorted(elements(shuffled)) == sorted(expected)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 7), min_size=1, max_size=6), st.integers(2, 5), st.booleans())
def test_a_shuffled_shard_has_its_own_lines_in_every_epoch(
    tmp_path_factory, sizes, count, parallel
):
    folder, lines = tmp_path_factory.mktemp("shards"), numbered_lines(sum(sizes))
    paths = write_parts(folder, lines, sizes)
    for index in range(count):
        source = {"x": paths, "y": paths} if parallel else paths
        dataset = Text(source, shard=(count, index), shuffle=True, seed=index)
        for _ in range(2):
            own = [line["y"] if parallel else line for line in elements(dataset)]
            assert sorted(own) == sorted(split(lines)[index::count])


def test_a_shard_reads_its_files_in_a_new_order_in_each_epoch(tmp_path):
    paths = write_parts(tmp_path, numbered_lines(40), [5] * 8)
    dataset = Text(paths, shard=(2, 1), shuffle=True, shuffle_buffer_size=1, seed=1)
    orders = {tuple(int(line[0]) // 5 for line in elements(dataset)) for _ in range(12)}
    assert len(orders) == 12 and len({order[0] for order in orders}) > 4


def test_shuffled_shards_lose_no_line_of_the_files_beside_a_damaged_one(tmp_path):
    lines = numbered_lines(21)
    paths = write_parts(tmp_path, lines, [7, 14])
    paths.insert(1, write(tmp_path / "cut.gz", gzip.compress(b"x" * 99)[:-9]))
    shards = [Text(paths, shard=(3, index), shuffle=True).ignore_errors() for index in range(3)]
    assert sorted(line for own in shards for line in elements(own)) == sorted(split(lines))


def test_parallel_lines_are_dropped_together(tmp_path):
    paths = {
        "target": write(tmp_path / "t.txt", ["A", "B", "", "D D"]),
        "source": write(tmp_path / "s.txt", ["a", "b b b", "c", "d"]),
    }
    vocab = {"source": tfe.Vocab(["a", "d"]), "target": write(tmp_path / "v.txt", ["D"])}
    assert elements(Text(paths, max_length=2, skip_blank=True, vocab=vocab)) == [
        {"source": [4], "target": [3]},
        {"source": [5], "target": [4, 4]},
    ]


@pytest.mark.parametrize("sizes", [[10, 20], [20, 10], [30], [1, 0, 29]])
def test_parallel_text_stays_in_step_however_it_is_cut_into_files(tmp_path, sizes):
    lines = numbered_lines(30)
    paths = {
        "x": write_parts(tmp_path, lines, [10, 20], "x"),
        "y": write_parts(tmp_path, lines, sizes, "y"),
    }
    pairs = elements(Text(paths, shuffle=True, shuffle_buffer_size=4, seed=3))
    assert all(pair["x"] == pair["y"] for pair in pairs)
    assert sorted(pair["x"] for pair in pairs) == sorted(split(lines))


@pytest.mark.parametrize("sizes", [[4], [2, 2]])
def test_unequal_parallel_text_is_refused_when_the_dataset_is_made(tmp_path, sizes):
    paths = {
        "x": write(tmp_path / "x.txt", numbered_lines(3)),
        "y": write_parts(tmp_path, numbered_lines(4), sizes, "y"),
    }
    with pytest.raises(ValueError, match=r"as many lines.* has 3.* has 4") as error:
        Text(paths)
    assert "x.txt" in str(error.value) and "y-0.txt" in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"compression_type": "rar"}, ValueError, "'rar'.*gzip"),
        ({"compression_type": 1}, TypeError, "compression_type"),
        ({"encoding": "klingon"}, ValueError, "'klingon'.*cp1252"),
        ({"encoding": "rot13"}, ValueError, "'rot13'"),
        ({"encoding": 8}, TypeError, "encoding"),
        ({"delimiter": ""}, ValueError, "delimiter"),
        ({"delimiter": 3}, TypeError, "delimiter"),
        ({"max_length": -1}, ValueError, "max_length.*-1"),
        ({"shuffle_buffer_size": 0}, ValueError, "shuffle_buffer_size"),
        ({"pad_to_multiple": 8}, ValueError, "pad=True"),
        ({"bucket_boundaries": [3]}, ValueError, "needs batch_size"),
        ({"bucket_boundaries": 3}, TypeError, "list of integers"),
        ({"bucket_boundaries": [3, 3], "batch_size": 1}, ValueError, "increase"),
        ({"bucket_boundaries": [3], "bucket_batch_sizes": [1]}, ValueError, "2 entries"),
        ({"bucket_length_fn": 3}, TypeError, "function"),
        (
            {"bucket_boundaries": [3], "batch_size": 1, "bucket_length_fn": tf.shape},
            ValueError,
            "one integer",
        ),
        ({"vocab": ["a"]}, TypeError, r"Vocab\(tokens\)"),
        ({"vocab": {"a": 4}}, ValueError, "parallel"),
        ({"vocab": "absent.txt"}, FileNotFoundError, "absent.txt"),
        ({"file_paths": {}}, ValueError, "empty dict"),
        ({"file_paths": {"x": "a.txt"}, "vocab": {"y": None}}, ValueError, "keys"),
        ({"file_paths": "absent*"}, FileNotFoundError, "absent"),
    ],
)
def test_wrong_arguments(tmp_path, arguments, error, message):
    with pytest.raises(error, match=message):
        Text(**{"file_paths": write(tmp_path / "a.txt", "a"), **arguments})


def test_a_length_function_may_use_len(tmp_path):
    path = write(tmp_path / "a.txt", ["a", "b c", "d"])
    dataset = Text(path, batch_size=2, bucket_boundaries=[2], bucket_length_fn=len)
    assert elements(dataset) == [[[b"a"], [b"d"]], [[b"b", b"c"]]]


def test_single_lines_need_no_padding(tmp_path):
    assert elements(Text(write(tmp_path / "a.txt", "a b"), pad=True)) == [[b"a", b"b"]]
