"""Reads files while each of their reads fails in turn. It needs flaky_reads.c preloaded."""

import ctypes
import errno
import gzip
import itertools
import os
from pathlib import Path

import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes
from tests.storage.helpers import PATIENCE, unbuffered
from tests.table_files import write

fail_reads = ctypes.CDLL(None).fail_reads


def sources(folder):
    table = {"x": range(40), "s": [f"s{i % 3}" for i in range(40)], "l": [[i] for i in range(40)]}
    text = "".join(f"line {i}\n" for i in range(40)).encode()
    parquet, ipc = (write(table, folder / form, form, 20) for form in ("parquet", "file"))
    (folder / "a.txt").write_bytes(text)
    (folder / "a.txt.gz").write_bytes(gzip.compress(text))
    return [
        lambda: tfe.ArrowDataset(parquet, batch_size=7, filter=pc.field("x") != 3),
        lambda: tfe.ArrowDataset(parquet, batch_size=7, shuffle=True, seed=1),
        lambda: tfe.ArrowDataset(ipc, batch_size=7),
        lambda: tfe.TokenizedTextDataset(folder / "a.txt", batch_size=7),
        lambda: tfe.TokenizedTextDataset(folder / "a.txt.gz", batch_size=7),
    ]


def one_failure_goes_unseen(make):
    fail_reads(0, 0, 0)
    expected, reads = elements(make()), fail_reads(0, 0, 0)
    assert reads > 3
    numbers = itertools.cycle([errno.EIO, errno.ESTALE, errno.ETIMEDOUT])
    for index, number in zip(range(reads), numbers, strict=False):
        fail_reads(index, 1, number)
        assert elements(make()) == expected, index


def an_outage_is_reported_and_loses_nothing(make):
    fail_reads(0, 0, 0)
    dataset = unbuffered(make())
    fail_reads(0, 0, 0)
    expected, reads, faults = elements(dataset), fail_reads(0, 0, 0), []
    for index in range(reads):
        fail_reads(0, 0, 0)
        dataset = unbuffered(make())
        fail_reads(index, 3, errno.EIO)
        seen = outcomes(dataset)
        faults += [own for own in seen if isinstance(own, Exception)]
        assert [own for own in seen if not isinstance(own, Exception)] == expected, index
    assert {type(fault) for fault in faults} == {tf.errors.UnavailableError}, faults
    fail_reads(0, 1000, errno.EIO)
    with pytest.raises(tf.errors.UnavailableError, match="Input/output error"):
        make()


def main(folder):
    makers = sources(Path(folder, "flaky"))
    for make in makers:
        one_failure_goes_unseen(make)
    os.environ[PATIENCE] = "0"
    for make in makers:
        an_outage_is_reported_and_loses_nothing(make)
    print(len(makers), "sources")
