"""Reads damaged files under a memory cap: `python -m tests.tables.damage COUNT [SEED]`.

It ends with an error if a file gives the wrong kind of error or loses rows in silence. A crash or
a hang leaves the file's name as the last line printed.
"""

import bz2
import collections
import decimal
import faulthandler
import gzip
import random
import resource
import sys
import tempfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

import tfdata_ext as tfe
from tests.table_files import FORMS, write

ROWS = 40
MEMORY_CAP = 6 << 30
SECONDS_PER_FILE = 60


def sample_table(form):
    numbers = range(ROWS)
    words = [None if i % 7 == 0 else f"word number {i % 5}" for i in numbers]
    columns = {
        "n": list(numbers),
        "word": words,
        "category": pa.array(words).dictionary_encode(),
        "flag": [i % 3 == 0 for i in numbers],
        "price": [decimal.Decimal(i) / 4 for i in numbers],
        "ids": [list(range(i % 4)) for i in numbers],
        "nested": [[{"a": i, "b": [words[i]]}] * (i % 2) for i in numbers],
        "map": pa.array([[("k", i)] for i in numbers], pa.map_(pa.string(), pa.int8())),
        "pair": pa.array([[i, None] for i in numbers], pa.list_(pa.float32(), 2)),
    }
    if form != "parquet":
        columns["view"] = pa.array(words, pa.string_view())
        columns["list_view"] = pa.array(columns["ids"], pa.list_view(pa.int16()))
        columns["runs"] = pc.run_end_encode(pa.array([i // 9 for i in numbers]))
    return pa.table(columns)


def originals(folder):
    files = {
        form: write(sample_table(form), folder / "whole", form, block_rows=20).read_bytes()
        for form in FORMS[1:]
    }
    text = "".join(f"line {i} of the café\n" for i in range(ROWS)).encode()
    zstd = pa.compress(text, "zstd", asbytes=True)
    compressed = {"gz": gzip.compress(text), "zlib": zlib.compress(text), "bz2": bz2.compress(text)}
    return {**files, **compressed, "zst": zstd, "txt": text}


def damaged(contents, rng):
    if rng.random() < 0.2:
        return contents[: rng.randrange(1, len(contents))]
    contents = bytearray(contents)
    for _ in range(rng.choice([1, 1, 1, 3])):
        contents[rng.randrange(len(contents))] ^= rng.choice([0xFF, 0x80, 1, rng.randrange(1, 256)])
    return contents


def read(path, form, rng):
    """What became of the file."""
    options = {"batch_size": 8, "shuffle": rng.random() < 0.5, "seed": 0}
    try:
        if form in FORMS:
            condition = pc.field("n").is_null() | pc.field("n").is_valid()
            options["filter"] = condition if rng.random() < 0.2 else None
            dataset = tfe.ArrowDataset(path, fill_nulls=True, **options)
        else:
            dataset = tfe.TokenizedTextDataset(path, **options)
    except (ValueError, tf.errors.DataLossError) as error:
        assert not isinstance(error, UnicodeError | pa.ArrowException), repr(error)
        return "refused"
    iterator, rows, errors = iter(dataset), 0, 0
    while True:
        try:
            rows += tf.nest.flatten(next(iterator))[0].shape[0]
        except StopIteration:
            break
        except (tf.errors.DataLossError, tf.errors.InvalidArgumentError) as error:
            assert path.name in error.message, error.message
            errors += 1
    if errors:
        dataset.ignore_errors().reduce(0, lambda count, _: count + 1)
        return "reported"
    # Plain text and zstd with no checksum cannot reveal a changed line ending.
    assert rows == ROWS or form in ("txt", "zst"), f"{rows} rows and no error"
    return "read"


def main(count, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    tally = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        files = originals(Path(folder))
        for index in range(count):
            rng = random.Random(f"{seed} {index}")
            form = rng.choice([*files, *FORMS[1:], *FORMS[1:]])
            path = Path(folder, f"{index}.{form}")
            path.write_bytes(damaged(files[form], rng))
            print(path.name, flush=True)
            faulthandler.dump_traceback_later(SECONDS_PER_FILE, exit=True)
            tally[read(path, form, rng)] += 1
            path.unlink()
    faulthandler.cancel_dump_traceback_later()
    print(dict(sorted(tally.items())))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
