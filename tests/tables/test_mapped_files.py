"""Files that are read where they lie: their memory, and what happens when they change."""

import os
import signal
import subprocess

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import child_environment, elements, outcomes, python_command, run_python
from tests.table_files import numbers, write


@pytest.mark.slow
def test_a_file_that_changes_gives_an_error_and_no_new_row(tmp_path):
    code = "import sys; from tests.tables.changing import main; main(sys.argv[1])"
    assert run_python(code, tmp_path) == "50 runs\n"


@pytest.mark.slow
def test_a_file_that_is_replaced_by_renaming_gives_no_new_row(tmp_path):
    """In a new process, since one that has many files open would report a change."""
    forms = ["file", "stream"]
    for form in forms:
        write(numbers(10_000), tmp_path / form, form)
        write(numbers(10_000, 10_000), tmp_path / f"{form}.new", form)
    code = """
        import os, sys
        import numpy as np, tfdata_ext as tfe
        for path in sys.argv[1:]:
            iterator = iter(tfe.ArrowDataset(path, "x", batch_size=100, shuffle=True))
            first = next(iterator)
            os.rename(path + ".new", path)
            print(sorted(np.concatenate([first, *iterator])) == list(range(10_000)))
    """
    assert run_python(code, *(tmp_path / form for form in forms)).split() == ["True", "True"]


def test_the_other_files_lose_no_row(tmp_path):
    paths = [write(numbers(5000, 5000 * i), tmp_path / f"{i}", "file", 1000) for i in range(3)]
    iterator = iter(tfe.ArrowDataset(paths, "x", batch_size=50, shuffle=True))
    seen = [next(iterator).numpy().tolist()]
    os.truncate(paths[1], 0)
    seen += outcomes(iterator)
    errors = [own for own in seen if not isinstance(own, list)]
    assert {type(error) for error in errors} == {tf.errors.FailedPreconditionError}
    assert all("1 has changed" in error.message for error in errors) and len(errors) <= 5
    rows = sorted(row for own in seen if isinstance(own, list) for row in own)
    assert len(set(rows)) == len(rows)
    assert [row for row in rows if row // 5000 != 1] == [*range(5000), *range(10_000, 15_000)]


@pytest.mark.parametrize("batch_size", [None, 64])
@pytest.mark.parametrize("form", ["parquet", "file"])
def test_many_shuffled_files_are_deleted(tmp_path, form, batch_size):
    paths = [write(numbers(10, 10 * i), tmp_path / f"{i}", form) for i in range(100)]
    options = {"shuffle": True, "seed": 1, "shuffle_buffer_bytes": 1000, "batch_size": batch_size}
    rows = tfe.ArrowDataset(paths, "x", **options)
    order = np.hstack(elements(tfe.ArrowDataset(paths, "x", **options)))
    for path in set(paths) - set(paths[::20]):
        path.unlink()
    assert np.hstack(elements(rows.ignore_errors())).tolist() == order[order % 200 < 10].tolist()


@pytest.mark.slow
def test_a_bus_error_of_other_code_still_ends_the_process(tmp_path):
    code = """
        import faulthandler, mmap, os, resource, sys
        import tfdata_ext as tfe
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        rows = tfe.ArrowDataset(sys.argv[1], "x")
        faulthandler.enable()
        list(rows)
        with open(sys.argv[1], "r+b") as file:
            mapped = mmap.mmap(file.fileno(), 0)
            file.truncate(0)
        mapped[0]
    """
    command = python_command(code, write(numbers(3), tmp_path / "a", "file"))
    result = subprocess.run(command, env=child_environment(), capture_output=True, timeout=200)
    assert result.returncode == -signal.SIGBUS
    assert result.stderr.count(b"Fatal Python error: Bus error") == 1


@pytest.mark.slow
def test_a_feather_file_of_twice_the_memory_that_is_allowed(tmp_path):
    rows, batches = 1 << 16, 32
    floats = pa.FixedSizeListArray.from_arrays(np.ones(rows * 64, np.float32), 64)
    schema = pa.schema({"x": pa.int64(), "floats": floats.type, "unread": pa.int64()})
    with pa.ipc.new_file(str(path := tmp_path / "a.feather"), schema) as writer:
        for ids in np.arange(rows * batches).reshape(batches, rows):
            writer.write_batch(pa.record_batch([ids, floats, ids], schema=schema))
    code = """
        import os, re, resource, sys
        import tensorflow as tf, tfdata_ext as tfe
        def total(**options):
            rows = tfe.ArrowDataset(sys.argv[1], ("x", "floats"), batch_size=1024, **options)
            settings = tf.data.Options()
            settings.threading.private_threadpool_size = 2
            return sum(int(ids.numpy().sum()) for ids, _ in rows.with_options(settings))
        total(subset=(0, 0.01))  # Starts the threads, whose stacks count too.
        used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + os.path.getsize(sys.argv[1]) // 2, -1))
        print(total(shuffle=True))
    """
    try:
        assert int(run_python(code, path)) == sum(range(rows * batches))
    finally:
        path.unlink()
