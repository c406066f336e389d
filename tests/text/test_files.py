"""Compression, encodings, and faults in text files."""

import gzip
import os
import random
import zlib

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes, run_python
from tests.text.helpers import COMPRESSORS, numbered_lines, split, write
from tfdata_ext._text.files import _ENCODINGS

Text = tfe.TokenizedTextDataset


def lines_and_errors(dataset):
    seen = outcomes(dataset)
    lines = [line for batch in seen if isinstance(batch, list) for line in batch]
    return lines, [error for error in seen if not isinstance(error, list)]


@pytest.mark.parametrize("name", COMPRESSORS)
def test_every_member_is_read(tmp_path, name):
    extension, compress = COMPRESSORS[name]
    data = compress(b"a b\nc") + compress(b"") + compress(b"d\ne\n")
    expected = split(["a b", "cd", "e"])
    assert elements(Text(write(tmp_path / f"CORPUS.TXT{extension.upper()}", data))) == expected
    assert elements(Text(write(tmp_path / "corpus", data), name.upper())) == expected


def test_globs_and_folders_mix_compressions_in_natural_order(tmp_path):
    write(tmp_path / "part-10.gz", gzip.compress(b"c") + bytes(512))
    write(tmp_path / "part-2", "b")
    write(tmp_path / "part-1.zlib", zlib.compress(b"a"))
    write(tmp_path / "_SUCCESS", "no")
    assert elements(Text(tmp_path)) == elements(Text(tmp_path / "part-*")) == split("abc")


def test_a_plain_file_named_gz(tmp_path):
    path = write(tmp_path / "a.gz", "some text")
    with pytest.raises(tf.errors.DataLossError, match=r"a\.gz.*compression_type"):
        elements(Text(path))
    assert elements(Text(path, "")) == split(["some text"])


def test_a_file_saved_on_windows_reads_as_the_clean_one(tmp_path):
    paths = [write(tmp_path / name, "\ufeffa\tb\r\n\r\nc") for name in "12"]
    assert elements(Text(paths, delimiter="\t")) == split(["a\tb", "", "c"] * 2, "\t")


@pytest.mark.parametrize("encoding", [*_ENCODINGS, "Latin_1", "SJIS", "UTF8", "windows-1252"])
def test_encodings_equal_pythons(tmp_path, encoding):
    sample = "plain café €5\u00a0x Привет łódź\r\n中文 日本語\u3000かな 한국어 😀\n"
    if encoding == "big5":  # Python and iconv have different vendors' Cyrillic and kana.
        sample = sample.replace("Привет", "").replace("かな", "")
    data = (sample * 2000).encode(encoding, "ignore")
    path = write(tmp_path / "a.gz", gzip.compress(data))
    (batch,) = Text(path, encoding=encoding, batch_size=4000)
    expected = split(data.decode(encoding).splitlines())
    assert batch.row_lengths().numpy().tolist() == [len(line) for line in expected]
    assert batch.values.numpy().tolist() == [token for line in expected for token in line]


def test_each_utf16_file_has_its_own_byte_order(tmp_path):
    paths = [write(tmp_path / end, "\ufeffé b".encode(f"utf-16-{end}")) for end in ("be", "le")]
    assert elements(Text(paths, encoding="utf-16")) == split(["é b"] * 2)
    assert elements(Text(paths[1], encoding="utf-16-le")) == split(["é b"])


def test_utf8_does_not_depend_on_the_locale(tmp_path):
    path = write(tmp_path / os.fsdecode(b"caf\xe9.txt"), "é\u3000日本")
    code = """
        import sys, tfdata_ext as tfe
        print(next(iter(tfe.TokenizedTextDataset(sys.argv[1]))).numpy().tolist())
    """
    printed = run_python(code, path, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert printed.strip() == str(split(["é 日本"])[0])


@pytest.mark.parametrize(
    ("encoding", "bad"),
    [
        ("utf-8", b"caf\xe9"),
        ("utf-8", b"\xf4\x90\x80\x80"),
        ("cp1252", b"\x81"),
        ("gbk", b"\xd6"),
        ("utf-16-le", b"\x00\xd8"),
    ],
)
def test_invalid_bytes_cost_only_their_line(tmp_path, encoding, bad):
    path = write(tmp_path / "a.txt", "a\n".encode(encoding) + bad + "\nb".encode(encoding))
    lines, (error,) = lines_and_errors(Text(path, encoding=encoding, batch_size=2))
    assert lines == split("ab")
    assert isinstance(error, tf.errors.InvalidArgumentError)
    assert f"{path}: line 2 " in error.message and "encoding=" in error.message


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_truncated_archive_keeps_its_whole_lines_and_later_files(tmp_path, shuffle):
    cut = gzip.compress("\n".join(numbered_lines(500)).encode())[:1000]
    whole = zlib.decompressobj(31).decompress(cut).decode().split("\n")[:-1]
    paths = [write(tmp_path / "cut.gz", cut), write(tmp_path / "good.txt", ["x", "y"])]
    dataset = Text(paths, batch_size=64, shuffle=shuffle)
    for _ in range(2):
        lines, (error,) = lines_and_errors(dataset)
        assert sorted(lines) == sorted(split([*whole, "x", "y"]))
        assert isinstance(error, tf.errors.DataLossError)
        assert "cut.gz" in error.message and f"line {len(whole) + 1} " in error.message
    assert len(elements(dataset.ignore_errors().unbatch())) == len(whole) + 2


@pytest.mark.parametrize("name", COMPRESSORS)
def test_damaged_archives_end_with_at_most_one_loss(tmp_path, name):
    extension, compress = COMPRESSORS[name]
    expected = numbered_lines(20)
    data, rng = compress("\n".join(expected).encode()), random.Random(0)
    for i in range(40):
        at = rng.randrange(len(data))
        flipped = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        path = write(tmp_path / f"{i}{extension}", flipped if i % 2 else data[:at])
        lines, errors = lines_and_errors(Text(path, batch_size=100))
        losses = sum(isinstance(error, tf.errors.DataLossError) for error in errors)
        if i % 2 == 0:
            assert losses == 1 and lines == split(expected)[: len(lines)]
        else:  # pyarrow writes zstd with no checksum.
            assert losses == 1 or (losses == 0 and (name == "zstd" or lines == split(expected)))


def test_damage_on_one_side_leaves_later_pairs_in_step(tmp_path):
    damaged = gzip.compress(b"a\n") + gzip.compress(b"b\n")[:11]
    paths = {
        "x": [write(tmp_path / "x1.gz", damaged), write(tmp_path / "x2", "c")],
        "y": [write(tmp_path / "y1", "A\nB"), write(tmp_path / "y2", "C")],
    }
    first, error, last = outcomes(Text(paths))
    assert [first, last] == [{"x": [b"a"], "y": [b"A"]}, {"x": [b"c"], "y": [b"C"]}]
    assert isinstance(error, tf.errors.DataLossError) and "x1.gz" in error.message


def test_a_line_over_the_limit_is_refused_and_passed(tmp_path):
    path = tmp_path / "a.txt"
    with path.open("wb") as file:
        file.seek(2**28 + 1)
        file.write(b"\nnext")
    error, line = outcomes(Text(path))
    assert "line 1 is over the limit of 256 MiB" in error.message
    assert line == [b"next"]


def test_a_changed_or_missing_file_is_an_error(tmp_path):
    paths = [write(tmp_path / name, name) for name in "abc"]
    dataset = Text(paths)
    assert elements(dataset) == split("abc")
    write(paths[0], "longer")
    paths[1].unlink()
    changed, missing, line = outcomes(dataset)
    assert isinstance(changed, tf.errors.FailedPreconditionError) and "changed" in changed.message
    assert isinstance(missing, tf.errors.NotFoundError)
    assert line == [b"c"]


def test_a_file_cut_while_it_is_read_is_an_error(tmp_path):
    path = write(tmp_path / "a.txt", numbered_lines(20_000))
    iterator = iter(Text(path, batch_size=500))
    next(iterator)
    os.truncate(path, 10)
    with pytest.raises(tf.errors.FailedPreconditionError, match="changed"):
        list(iterator)


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="is a pipe"):
        Text(tmp_path / "pipe")


def test_damage_that_leaves_the_pairing_in_doubt_is_raised_at_once(tmp_path):
    for side, counts in (("a", [2, 2, 1]), ("b", [1, 2, 2])):
        for part, count in enumerate(counts):
            data = gzip.compress(b"line\n" * count)
            is_cut = side == "a" and part != 1
            (tmp_path / f"{side}{part}.gz").write_bytes(data[:-4] if is_cut else data)
    with pytest.raises(tf.errors.DataLossError, match=r"a0\.gz"):
        Text({"a": tmp_path / "a*", "b": tmp_path / "b*"})
