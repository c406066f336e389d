"""Limits, files that change, faults that pass, and Ctrl-C."""

import gc
import gzip
import os
import resource
import signal
import threading

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, no_file_descriptors, outcomes, plain, run_python
from tests.text.helpers import COMPRESSORS, numbered_lines, split, write, write_parts

Text = tfe.TokenizedTextDataset


@pytest.mark.parametrize("delimiter", [None, " ", ", "])
@pytest.mark.parametrize("count", [2**14, 2**14 + 1, 2**15, 40_000])
def test_a_long_line_equals_str_split(tmp_path, delimiter, count):
    words = [str(i % 97) for i in range(count)]
    path = write(tmp_path / "a.txt", (delimiter or "\u3000 ").join(words))
    vocab = tfe.Vocab([str(i) for i in range(97)])
    assert elements(Text(path, delimiter=delimiter)) == [[word.encode() for word in words]]
    cut = Text(path, delimiter=delimiter, vocab=vocab, max_length=count - 1, truncate=True)
    assert elements(cut) == [[int(word) + 4 for word in words[:-1]]]


@pytest.mark.slow
def test_lines_of_millions_of_tokens_cost_bounded_memory(tmp_path):
    code = """
        import pathlib, re, sys, tensorflow as tf, tfdata_ext as tfe

        def megabytes(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10

        def read(unit, count, **arguments):
            path = pathlib.Path(sys.argv[1], "line.txt")
            path.write_bytes(unit * count + b"\\nb")
            pathlib.Path("/proc/self/clear_refs").write_text("5")
            before, lines = megabytes("VmRSS"), iter(tfe.TokenizedTextDataset(path, **arguments))
            try:
                first = len(next(lines))
            except tf.errors.InvalidArgumentError as error:
                first = "line 1 is over the limit of 20000000 tokens" in error.message
            print(first, len(next(lines)), megabytes("VmHWM") - before)

        read(b"a ", 2**25)
        read(b",", 2**25, delimiter=",", vocab=tfe.Vocab(["a"]))
        read(b"a ", 2**25, max_length=5, truncate=True)
        read(b"a ", 17_005_207, vocab=tfe.Vocab(["a"]))
    """
    rows = [row.split() for row in run_python(code, tmp_path).splitlines()]
    assert [row[:2] for row in rows] == [
        [first, "1"] for first in ("True", "True", "5", "17005207")
    ]
    assert all(int(row[2]) < 500 for row in rows), rows


@pytest.mark.parametrize(
    ("name", "encoding", "pack", "mode"),
    [
        ("a.txt", "utf-8", bytes, "r+b"),
        ("a.txt", "utf-16", bytes, "wb"),
        ("a.gz", "utf-8", lambda data: gzip.compress(data, 0), "r+b"),
    ],
)
def test_no_line_of_a_rewritten_file_is_delivered(tmp_path, name, encoding, pack, mode):
    path = write(tmp_path / name, pack(("old\n" * 100_000).encode(encoding)))
    os.utime(path, (0, 0))
    iterator = iter(Text([path, write(tmp_path / "b", b"")], encoding=encoding, batch_size=100))
    next(iterator)
    with path.open(mode) as file:
        file.write(pack(("new\n" * 100_000).encode(encoding)))
    seen = outcomes(iterator)
    (error,) = (outcome for outcome in seen if not isinstance(outcome, list))
    assert isinstance(error, tf.errors.FailedPreconditionError) and name in error.message
    assert {line[0] for batch in seen if batch is not error for line in batch} == {b"old"}


def without_prefetch(dataset):
    """The one that tf.data adds by itself holds on to errors as it does to elements."""
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


@pytest.mark.parametrize("kind", ["plain", "shuffled", "converted", "parallel"])
def test_running_out_of_descriptors_loses_no_line(tmp_path, kind):
    lines = numbered_lines(12_000)
    paths = write_parts(tmp_path, lines, [1000] * 12)
    if kind == "parallel":
        paths = {
            "x": write(tmp_path / "x.gz", gzip.compress("\n".join(lines).encode())),
            "y": paths,
        }
    arguments = {
        "shuffled": {"shuffle": True, "seed": 1, "shuffle_buffer_size": 50},
        "converted": {"encoding": "cp1252", "shard": (2, 1)},
    }.get(kind, {})

    def make():
        return iter(without_prefetch(Text(paths, batch_size=300, **arguments)))

    expected, iterator = elements(make()), make()
    seen = [plain(next(iterator))]
    with no_file_descriptors():
        with pytest.raises(tf.errors.ResourceExhaustedError):
            seen.extend(map(plain, iterator))
        with pytest.raises(tf.errors.ResourceExhaustedError):
            next(iterator)
    saved = tf.train.Checkpoint(it=iterator).write(str(tmp_path / "saved"))
    restored = make()
    tf.train.Checkpoint(it=restored).read(saved)
    assert seen + elements(iterator) == seen + elements(restored) == expected


def test_ignore_errors_waits_for_descriptors(tmp_path):
    lines = numbered_lines(1500)
    iterator = iter(Text(write_parts(tmp_path, lines, [500] * 3), batch_size=50).ignore_errors())
    seen = [plain(next(iterator))]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with no_file_descriptors():
        threading.Timer(0.2, resource.setrlimit, (resource.RLIMIT_NOFILE, limits)).start()
        seen += elements(iterator)
    assert [line for batch in seen for line in batch] == split(lines)


@pytest.mark.parametrize("call", ["build", "build_from_any_dataset", "parallel", "from_file"])
def test_ctrl_c_stops_a_call_that_would_take_hours(tmp_path, call):
    path = write(tmp_path / "long.zst", COMPRESSORS["zstd"][1](b"a\n" * 2**23) * 10_000)
    action = {
        "build": lambda: tfe.Vocab.build(Text(path)),
        "build_from_any_dataset": lambda: tfe.Vocab.build(
            tf.data.Dataset.from_tensors("a").repeat(10**12)
        ),
        "parallel": lambda: Text({"x": path, "y": path}),
        "from_file": lambda: tfe.Vocab.from_file(path),
    }[call]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    gc.disable()  # JAX has a callback there, in which Python would drop the exception.
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            action()
    finally:
        gc.enable()
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    for thread in threading.enumerate():
        if thread.name == "tfdata_ext call":
            thread.join(30)
            assert not thread.is_alive()
