import collections
import pickle
import random

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, plain
from tests.text.helpers import write

RESERVED = ["<PAD>", "<BOS>", "<EOS>", "<UNK>"]
Text = tfe.TokenizedTextDataset


@pytest.mark.parametrize("convert", [list, tuple, iter, np.array, tf.constant])
def test_tokens_follow_the_reserved_ones(convert):
    vocab = tfe.Vocab(convert(["é", "b"]))
    assert vocab.tokens == [*RESERVED, "é", "b"]
    assert len(vocab) == 6
    assert pickle.loads(pickle.dumps(vocab)) == vocab


@pytest.mark.parametrize(
    ("tokens", "error", "message"),
    [
        (["é", "b", "é".encode()], ValueError, "'é' is repeated, at index 0 and index 2"),
        (["a", "<UNK>"], ValueError, "'<UNK>' at index 1 is reserved"),
        ("vocab.txt", TypeError, "from_file"),
        ({"a", "b"}, TypeError, "order"),
        ([1], TypeError, "string"),
    ],
)
def test_wrong_tokens(tokens, error, message):
    with pytest.raises(error, match=message):
        tfe.Vocab(tokens)


def test_encode_and_decode_keep_the_shape():
    vocab = tfe.Vocab(["a", "b"])
    assert plain(vocab.encode("b")) == 5
    assert plain(vocab.encode([])) == plain(vocab.decode([])) == []
    assert plain(vocab.encode(np.array([["a", "?"], ["<PAD>", "b"]]))) == [[4, 3], [0, 5]]
    assert plain(vocab.encode([["a"], [], ["b", "a"]])) == [[4], [], [5, 4]]
    assert plain(vocab.decode([[4], [1, 3]])) == [[b"a"], [b"<BOS>", b"<UNK>"]]
    assert plain(vocab.decode(np.array([5], np.int32))) == [b"b"]
    for wrong in (-1, 6):
        with pytest.raises(tf.errors.InvalidArgumentError, match=str(wrong)):
            vocab.decode([wrong])


def test_many_vocabularies_take_turns():
    vocabs = [tfe.Vocab(np.roll(list("abcdefghijkl"), i)) for i in range(12)]
    assert [int(vocab.encode("a")) for vocab in vocabs * 2] == list(range(4, 16)) * 2


def test_encode_in_a_map_equals_the_kernels_ids(tmp_path):
    path, vocab = write(tmp_path / "a.txt", ["a b", "", "c a"]), tfe.Vocab(["c", "a"])
    mapped = Text(path, batch_size=2).map(vocab.encode)
    assert elements(mapped) == elements(Text(path, batch_size=2, vocab=vocab))


@pytest.mark.parametrize("name", ["v.txt", "v.gz", "v.zlib", "v.ZST", "v.bz2"])
@pytest.mark.parametrize("tokens", [[], ["\ufeffa", "New York", " ", "日本", "\u2028", "x\0"]])
def test_save_and_read_back(tmp_path, name, tokens):
    tfe.Vocab(tokens).save(tmp_path / name)
    assert tfe.Vocab.from_file(tmp_path / name).tokens == RESERVED + tokens


def test_a_file_leaves_out_the_reserved_tokens(tmp_path):
    tfe.Vocab(["é", "b"]).save(tmp_path / "v.txt")
    assert (tmp_path / "v.txt").read_bytes() == "é\nb\n".encode()


@pytest.mark.parametrize("token", ["", "a\nb", "a\r", b"\xff"])
def test_save_refuses_what_would_not_read_back(tmp_path, token):
    with pytest.raises(ValueError, match="one line"):
        tfe.Vocab([token]).save(tmp_path / "v.txt")
    assert not (tmp_path / "v.txt").exists()


@pytest.mark.parametrize("text", ["\ufeffé\r\nb", "é\rb\r", "é\nb\n\n\n"])
def test_files_as_editors_save_them(tmp_path, text):
    assert tfe.Vocab.from_file(write(tmp_path / "v.txt", text)) == tfe.Vocab(["é", "b"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb\na", "'a' is repeated, at line 1 and line 3"),
        ("<PAD>\na", "'<PAD>' at line 1 is reserved"),
        ("a\n\nb", "line 2 is blank"),
        (b"a\ncaf\xe9", "line 2 is not valid UTF-8.*encoding="),
    ],
)
def test_faulty_files_name_the_line(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"v.txt: {message}"):
        tfe.Vocab.from_file(write(tmp_path / "v.txt", content))


def test_a_path_that_reads_like_advice_is_named_whole(tmp_path):
    with pytest.raises(ValueError, match=r"1\. Pass A\.txt: line 1 is not valid UTF-8\. Save"):
        tfe.Vocab.from_file(write(tmp_path / "1. Pass A.txt", b"\xe9"))


def test_a_file_in_another_encoding(tmp_path):
    path = write(tmp_path / "v.txt", "é\r\n".encode("utf-16"))
    assert tfe.Vocab.from_file(path, encoding="utf-16") == tfe.Vocab(["é"])


def test_spaces_around_a_files_tokens_are_kept_and_refused_where_they_spoil_it(tmp_path):
    path, vocab = write(tmp_path / "a.txt", ["a", "b "]), write(tmp_path / "v.txt", ["a ", "b "])
    with pytest.raises(ValueError, match="'a '"):
        Text(path, vocab=vocab)
    assert elements(Text(path, vocab=vocab, delimiter=",")) == [[3], [5]]


def test_a_phrase_in_a_vocabulary_only_takes_up_an_id(tmp_path):
    with pytest.warns(UserWarning, match="'New York'"):
        dataset = Text(
            write(tmp_path / "a.txt", "in York"), vocab=tfe.Vocab(["in", "New York", "York"])
        )
    assert elements(dataset) == [[4, 6]]


@pytest.mark.parametrize(
    ("content", "message"),
    [("the 120", "'the 120'"), ("a\t1", r"'a\\t1'"), ("a\nb\nthe \nc", "'the '"), ("", "is empty")],
)
def test_a_vocabulary_that_cannot_match_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        Text(write(tmp_path / "a.txt", "the"), vocab=write(tmp_path / "v.txt", content))


@pytest.mark.parametrize(("max_size", "min_count"), [(None, 1), (20, 1), (None, 3), (0, 1)])
def test_build_equals_a_counter(tmp_path, max_size, min_count):
    rng = random.Random(0)
    words = ["".join(rng.choices("abé", k=rng.choice([1, 3, 5, 14]))) for _ in range(3000)]
    lines = [" ".join(words[i : i + 2]) + " <UNK>" for i in range(0, len(words), 2)]
    counts = collections.Counter(words)
    ranked = sorted(counts, key=lambda word: (-counts[word], word.encode()))
    expected = RESERVED + [word for word in ranked if counts[word] >= min_count][:max_size]
    path = write(tmp_path / "a.txt", lines)
    for dataset in (
        Text(path, add_bos=True),
        Text(path, batch_size=99).prefetch(1),
        Text(path, batch_size=99, pad=True, pad_to_multiple=8).enumerate(),
    ):
        assert tfe.Vocab.build(dataset, max_size, min_count).tokens == expected


def test_build_counts_every_side_of_the_lines_that_are_kept(tmp_path):
    paths = {"x": write(tmp_path / "x", ["a b", "c c c"]), "y": write(tmp_path / "y", ["b", "d"])}
    assert tfe.Vocab.build(Text(paths, max_length=2)).tokens[4:] == ["b", "a"]


def test_build_refuses_what_it_cannot_count(tmp_path):
    path = write(tmp_path / "a.txt", b"a\n\xff")
    with pytest.raises(TypeError, match="TokenizedTextDataset"):
        tfe.Vocab.build(path)
    with pytest.raises(ValueError, match="without vocab="):
        tfe.Vocab.build(Text(path, vocab=tfe.Vocab(["a"])))
    with pytest.raises(ValueError, match="never ends"):
        tfe.Vocab.build(Text(path).repeat())
    with pytest.raises(tf.errors.InvalidArgumentError, match="line 2"):
        tfe.Vocab.build(Text(path))
    assert tfe.Vocab.build(Text(path).ignore_errors()).tokens[4:] == ["a"]


def test_decode_takes_uneven_tensors_of_any_integers():
    ids = [tf.constant([4], tf.int64), tf.constant([4, 2], tf.int64)]
    assert tfe.Vocab(["a"]).decode(ids).to_list() == [[b"a"], [b"a", b"<EOS>"]]
    assert tfe.Vocab(["a"]).decode(tf.constant(4, tf.uint8)) == b"a"


def test_build_points_out_text_that_was_not_split():
    with pytest.warns(UserWarning, match="tf.strings.split"):
        tfe.Vocab.build(tf.data.Dataset.from_tensors(["the cat sat down", "and so did I"]))
