"""Files that are not lines of plain text, stray CRs, and vocabularies of subwords."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import random
import tarfile
import zipfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements
from tests.text.helpers import COMPRESSORS, numbered_lines, split, write

Text = tfe.TokenizedTextDataset
LINES = numbered_lines(50)
TEXT = "\n".join(LINES).encode()

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def tar(form=tarfile.PAX_FORMAT):
    buffer, member = io.BytesIO(), tarfile.TarInfo("corpus.txt")
    member.size = len(TEXT)
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        archive.addfile(member, io.BytesIO(TEXT))
    return buffer.getvalue()


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("corpus.txt", TEXT)
    return buffer.getvalue()


def streamed(codec):
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write(TEXT)
    return sink.getvalue().to_pybytes()


def table(write_table):
    sink = pa.BufferOutputStream()
    write_table(pa.table({"text": LINES}), sink)
    return sink.getvalue().to_pybytes()


def write_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


REFUSED = {
    "corpus.txt.xz": (lzma.compress(TEXT), "xz -d"),
    "xz.txt": (lzma.compress(TEXT), "xz -d"),
    "xz.gz": (lzma.compress(TEXT), "xz -d"),
    "corpus.lzma": (lzma.compress(TEXT, lzma.FORMAT_ALONE), "xz -d --format=lzma"),
    "corpus.lz4": (streamed("lz4"), "lz4 -d"),
    "corpus.tar": (tar(), "archive.*tar -xf"),
    "gnu.txt": (tar(tarfile.GNU_FORMAT), "archive.*tar -xf"),
    "corpus.tar.gz": (gzip.compress(tar()), "archive.*tar -xf"),
    "corpus.tgz": (gzip.compress(tar()), "archive.*tar -xf"),
    "tar.bz2": (bz2.compress(tar(tarfile.USTAR_FORMAT)), "archive.*tar -xf"),
    "corpus.tar.zst": (COMPRESSORS["zstd"][1](tar()), "archive.*tar -xf"),
    "corpus.zip": (zipped(), "archive.*unzip"),
    "zip.gz": (zipped(), "archive.*unzip"),
    "twice.gz": (gzip.compress(bz2.compress(TEXT)), "twice, with bz2 and then gzip"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_archives_and_other_compressions_are_refused(tmp_path, name):
    content, message = REFUSED[name]
    path = write(tmp_path / name, content)
    write(tmp_path / "a.txt", "a")
    for read in (
        lambda: Text(tmp_path, encoding="latin-1"),
        lambda: Text({"x": path, "y": path}),
        lambda: tfe.Vocab.from_file(path),
    ):
        with pytest.raises(ValueError, match=f"{name} .*{message}"):
            read()


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("extension", [".txt", ".gzip", ".zst", ".bz2"])
def test_a_wrong_extension_gets_the_argument_that_mends_it(tmp_path, compression, extension):
    right, compress = COMPRESSORS[compression]
    path = write(tmp_path / f"a{extension}", compress(TEXT))
    if extension != right:
        with pytest.raises(ValueError, match=f'compression_type="{compression}"'):
            Text(path)
    assert elements(Text(path, compression)) == split(LINES)


def zstd_frame(content, window_log):
    """One raw block behind the header that `zstd --long` writes to a pipe (RFC 8878)."""
    header = bytes([0x28, 0xB5, 0x2F, 0xFD, 0, (window_log - 10) << 3])
    return header + (len(content) << 3 | 1).to_bytes(3, "little") + content


@pytest.mark.parametrize("window_log", [27, 28, 30, 31])
def test_zstd_with_a_long_window_is_read(tmp_path, window_log):
    frames = zstd_frame(b"a b\n", 20) + zstd_frame(b"c\n", window_log) * 2
    assert elements(Text(write(tmp_path / "a.zst", frames))) == split(["a b", "c", "c"])


RECORDS = [{"id": i, "text": line} for i, line in enumerate(LINES)]
JSON_LINES = "\n".join(map(json.dumps, RECORDS)).encode()
OTHER_FORMATS = {
    "corpus.jsonl.gz": (gzip.compress(JSON_LINES), "JSON.*read_json"),
    "part-0.bz2": (bz2.compress(JSON_LINES), "JSON"),
    "marked.txt": (b"\xef\xbb\xbf" + JSON_LINES, "JSON"),
    "indented": (json.dumps(RECORDS, indent=2), "JSON"),
    "strings": (json.dumps(LINES), "JSON"),
    "tokens": ("\n".join(json.dumps(line.split()) for line in LINES), "JSON"),
    "lines.ndjson": ("\n".join(map(json.dumps, LINES)), "JSON"),
    "dump": ('<?xml version="1.0"?>\n<page>a</page>', "XML"),
    "page.txt": ("<!DOCTYPE html>\n<p>Not found</p>", "HTML"),
    "reviews.csv": ("text,label\ngood film,1", "CSV.*read_csv"),
    "pointer.txt": ("version https://git-lfs.github.com/spec/v1\nsize 1", "git lfs pull"),
    "parquet.txt": (table(pq.write_table), "ArrowDataset"),
    "stream.txt": (table(write_stream), "ArrowDataset"),
    "utf16.txt": (TEXT.decode().encode("utf-16-le"), "utf-16-le"),
    "cyrillic.txt": (("кошка сидит" * 2).encode("utf-16-be"), "utf-16-be"),
    "utf32.txt": (TEXT.decode().encode("utf-32-le"), "UTF-32"),
    "corpus.br": (streamed("brotli"), "brotli"),
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_other_formats_are_refused(tmp_path, name):
    content, message = OTHER_FORMATS[name]
    write(tmp_path / "a.txt", "a")
    write(tmp_path / name, content)
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        Text(tmp_path)


@pytest.mark.parametrize("text", [JSON_LINES.decode(), "<html>\n<p>a b</p>", "a\1b\1c\1d\1e\n" * 9])
def test_whole_lines_may_hold_any_text(tmp_path, text):
    path = write(tmp_path / "a.txt", text)
    assert elements(Text(path, delimiter="\n")) == split(text.splitlines(), "\n")


def test_a_stray_cr_ends_a_line_as_in_python_and_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match=r"stray\.txt .*newline=") as caught:
        dataset = Text(write(tmp_path / "stray.txt", "a\rb\nc\n"))
    assert [warning.filename for warning in caught] == [__file__]
    assert elements(dataset) == split("abc")


@pytest.mark.parametrize(
    "line",
    [
        "{ a } b",
        '["so"] he said',
        "[1] A note",
        '"Yes," I said',
        "<s> a </s>",
        "x^2 + y",
        "BZh9 PK",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32-le"])
def test_text_that_only_resembles_a_format_is_read(tmp_path, line, encoding):
    path = write(tmp_path / "a.txt", f"{line}\r\n{line}".encode(encoding))
    assert elements(Text(path, encoding=encoding)) == split([line] * 2)


@pytest.mark.parametrize(
    ("ending", "name", "pack"),
    [("\n", "txt", bytes), ("\r\n", "gz", gzip.compress), ("\n", "zlib", zlib.compress)],
)
def test_stray_crs_in_parallel_text(tmp_path, ending, name, pack):
    sides = {"x": numbered_lines(400), "y": numbered_lines(400)}
    sides["x"][300] += "\rx"
    sides["y"][390] += "\ry"
    paths = {
        key: write(tmp_path / f"{key}.{name}", pack(ending.join(lines).encode()))
        for key, lines in sides.items()
    }
    with pytest.raises(ValueError, match=rf"x\.{name} .* line 301 .*2 in all.*newline="):
        Text(paths)
    assert len(elements(Text(paths, newline="", batch_size=999))[0]["x"]) == 401
    assert elements(Text(paths, newline="\n", batch_size=999)) == [
        {key: split(lines) for key, lines in sides.items()}
    ]


def test_newline_reaches_the_count_of_lines(tmp_path):
    paths = {"x": write(tmp_path / "x", "a\rb\nc\n"), "y": write(tmp_path / "y", "A\nC\n")}
    with pytest.raises(ValueError, match=r"has 3.*newline="):
        Text(paths, newline="")
    check_checkpoints(lambda: Text(paths, newline="\n"))


def test_cr_alone_or_at_the_very_end_is_no_stray(tmp_path):
    paths = {"x": write(tmp_path / "x", "a\rb\r"), "y": write(tmp_path / "y", "A\nB\r")}
    assert len(elements(Text(paths))) == 2


def test_newline_ends_lines_as_python_does(tmp_path):
    text = "".join(random.Random(0).choices("ab \r\n", k=100_000)) + "a"
    expected = [line.removesuffix("\r") for line in text.split("\n")]
    dataset = Text(write(tmp_path / "a", text), delimiter=" ", newline="\n", batch_size=10**6)
    assert elements(dataset) == [split(expected, " ")]


@pytest.mark.parametrize(("newline", "error"), [("\r", ValueError), (10, TypeError)])
def test_other_newlines_are_refused(tmp_path, newline, error):
    with pytest.raises(error, match="newline"):
        Text(write(tmp_path / "a", "a"), newline=newline)


def test_a_stray_cr_in_a_vocabulary(tmp_path):
    path = write(tmp_path / "v.txt", "a\nb\rc\nd\n")
    with pytest.raises(ValueError, match=r"line 2 .*ids.*newline="):
        tfe.Vocab.from_file(path)
    assert tfe.Vocab.from_file(path, newline="\n").tokens[4:] == ["a", "b\rc", "d"]


SUBWORDS = {
    "bert": ["[PAD]", "[unused0]", "[UNK]", "[CLS]", "[SEP]", "the", "##s"],
    "bert_of_characters": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "的"],
    "wordpiece": ["[UNK]", "cat", "##s"],
    "sentencepiece": ["<unk>\t0", "<s>\t0", "▁the\t-3.1", "s\t-3.4"],
    "gpt2": ["!", "Ġthe", "ing", "<|endoftext|>"],
    "merges": ["#version: 0.2", "Ġ t", "h e"],
    "tiktoken": ["IQ== 0", "Ig== 1"],
    "json": [json.dumps({"!": 0, "Ġthe": 1})],
    "indented_json": json.dumps({"!": 0, "Ġthe": 1}, indent=1).splitlines(),
}


@pytest.mark.parametrize("name", SUBWORDS)
def test_a_tokenizers_vocabulary_is_refused(tmp_path, name):
    path = write(tmp_path / "vocab.txt", SUBWORDS[name])
    reads = [lambda: tfe.Vocab.from_file(path), lambda: Text(path, delimiter="\n", vocab=path)]
    for read in reads + [lambda: tfe.Vocab(SUBWORDS[name])] * ("json" not in name):
        with pytest.raises(ValueError, match=r"subword recipe in docs/packing\.md"):
            read()


def test_a_released_pickle_of_berts_tokens_still_opens():
    stored = b"ctfdata_ext._text.vocab\nVocab\n((C\5[PAD]C\5[UNK]C\5[CLS]C\5[SEP]ttR."
    assert pickle.loads(stored).tokens[4:] == ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


@pytest.mark.parametrize(
    "line",
    ["[CLS] a cat ##s [UNK] [SEP]", "<s> a a ca@@ ts <unk> </s>", '{"id": {"id": 1} a', "[ [ ] a"],
)
def test_what_was_counted_in_a_corpus_is_saved_and_read_back(tmp_path, line):
    vocab = tfe.Vocab.build(tf.data.Dataset.from_tensors(line.split()))
    vocab.save(tmp_path / "vocab.txt")
    assert tfe.Vocab.from_file(tmp_path / "vocab.txt") == vocab


def test_a_sentencepiece_model_is_refused(tmp_path):
    start = b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02\n\x0c\n\x03<s>\x15\0\0\0\0\x18\x03"
    with pytest.raises(ValueError, match=r"SentencePiece model.*subword recipe"):
        tfe.Vocab.from_file(write(tmp_path / "spiece.model", start))


@pytest.mark.parametrize("pieces", ["cat ##s", "▁cat s", "ca@@ ts", "ca ts</w>", "Ġcat s"])
def test_pieces_are_right_only_for_text_that_is_in_pieces(tmp_path, pieces):
    vocab = tfe.Vocab(pieces.split())
    assert elements(Text(write(tmp_path / "split.txt", pieces), vocab=vocab)) == [[4, 5]]
    with pytest.raises(ValueError, match=r"'cats'.*subword recipe"):
        Text(write(tmp_path / "whole.txt", "cats"), vocab=vocab)
    vocab = tfe.Vocab(["the", *pieces.split()])
    assert elements(Text(write(tmp_path / "known.txt", "the"), vocab=vocab)) == [[4]]


def test_words_with_an_unknown_token_or_hashes_are_not_subwords(tmp_path):
    vocab = tfe.Vocab(["<unk>", "</s>", "the", "##", "###", "@@", "@-@", "#tag"])
    assert elements(Text(write(tmp_path / "a.txt", "the"), vocab=vocab)) == [[6]]
