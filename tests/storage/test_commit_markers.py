"""Folders that Databricks has written, with the leftovers of its jobs."""

import json

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.storage.helpers import numbered, parquet, write


def name(job, task=0):
    return f"part-0000{task}-tid-{job}-b57dcd81-1-c000.snappy.parquet"


def data(job, task=0):
    return {name(job, task): parquet(numbered(job + task, job + task + 1))}


def commit(job, added, removed=()):
    listed = json.dumps({"added": added, "removed": list(removed)}).encode()
    return {f"_started_{job}": b"", f"_committed_{job}": listed}


GOOD = data(100) | commit(100, [name(100)])
FOLDERS = {
    "a failed job": (GOOD | data(111) | {"_started_111": b""}, [100]),
    "killed as it committed": (
        GOOD | data(111) | {"_started_111": b"", "_committed_111": b""},
        [100],
    ),
    "a task tried twice": (GOOD | data(100, 1), [100]),
    "an append": (GOOD | data(200) | commit(200, [name(200)]), [100, 200]),
    "an overwrite": (GOOD | data(200) | commit(200, [name(200)], [name(100)]), [200]),
    "markers cleaned up": (
        data(100) | data(200) | commit("vacuum7", [], ["_started_5"]),
        [100, 200],
    ),
}


@pytest.mark.parametrize("case", FOLDERS)
@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_only_committed_files_are_read(tmp_path, case, pattern):
    files, expected = FOLDERS[case]
    write(tmp_path / "day=1", files)
    assert elements(tfe.ArrowDataset(tmp_path / pattern, "id")) == expected


@pytest.mark.slow
def test_in_a_store(tmp_path, s3):
    url = s3.upload(write(tmp_path, FOLDERS["an overwrite"][0] | data(111) | {"_started_111": b""}))
    assert elements(tfe.ArrowDataset(url, "id")) == [200]


def test_nothing_is_committed(tmp_path):
    write(tmp_path, data(111) | {"_started_111": b""})
    with pytest.raises(ValueError, match=r"no file of .* is committed"):
        tfe.ArrowDataset(tmp_path)
    assert elements(tfe.ArrowDataset(tmp_path / name(111), "id")) == [111]
    write(tmp_path, {"_committed_111": b'{"added": ['})
    with pytest.raises(tf.errors.DataLossError, match="_committed_111 is damaged"):
        tfe.ArrowDataset(tmp_path)
