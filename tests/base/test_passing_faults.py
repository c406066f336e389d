"""A lack of file descriptors or memory is reported, and then every row comes."""

import threading

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, no_file_descriptors, plain, run_python
from tests.table_files import numbers, write


@pytest.fixture(params=["parquet", "file", "zstd file"])
def parts(request, tmp_path):
    for part in range(100):
        write(numbers(10, 10 * part), tmp_path / "parts" / f"{part}", request.param)
    return tmp_path / "parts"


@pytest.mark.parametrize("shuffle", [False, True])
def test_no_file_descriptors_in_mid_epoch(parts, tmp_path, shuffle):
    def make():
        options = tf.data.Options()
        options.autotune.enabled = False  # The prefetch that it adds would hold errors.
        return tfe.ArrowDataset(
            parts, "x", batch_size=3, shuffle=shuffle, seed=1, shuffle_buffer_bytes=200
        ).with_options(options)

    expected, iterator = elements(make()), iter(make())
    seen = [plain(next(iterator))]
    with no_file_descriptors():
        for _ in range(2):
            with pytest.raises(tf.errors.ResourceExhaustedError, match="ulimit -n"):
                seen.extend(map(plain, iterator))
    restored = iter(make())
    tf.train.Checkpoint(it=restored).read(
        tf.train.Checkpoint(it=iterator).write(tmp_path / "saved")
    )
    assert seen + elements(iterator) == seen + elements(restored) == expected


def test_ignore_errors_waits(parts):
    iterator = iter(tfe.ArrowDataset(parts, "x", batch_size=3).ignore_errors())
    first = plain(next(iterator))
    with no_file_descriptors() as restore:
        threading.Timer(0.2, restore).start()
        rest = elements(iterator)
    assert np.concatenate([first, *rest]).tolist() == list(range(1000))


def test_no_file_descriptors_while_a_dataset_is_made(parts):
    tfe.ArrowDataset(parts / "0")
    with (
        no_file_descriptors(),
        pytest.raises((tf.errors.ResourceExhaustedError, OSError)) as raised,
    ):
        tfe.ArrowDataset(parts / "0")
    assert "Too many open files" in str(raised.value)


@pytest.mark.slow
def test_no_memory_in_mid_epoch(tmp_path):
    code = """
        import re, resource, sys
        import tensorflow as tf, tfdata_ext as tfe
        options = tf.data.Options()
        options.autotune.enabled = False
        # Too large for what malloc has reserved.
        batches = tfe.ArrowDataset([sys.argv[1]] * 40, "x", batch_size=10_000_000)
        iterator = iter(batches.map(tf.reduce_sum).with_options(options))
        sums = [next(iterator)]
        size = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_AS, (size + (4 << 20), -1))
        try:
            sums.extend(iterator)
        except tf.errors.ResourceExhaustedError:
            print("exhausted")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print([int(own) for own in [*sums, *iterator]])
    """
    printed = run_python(code, write(numbers(1_000_000), tmp_path / "a", "lz4 stream"))
    assert printed == f"exhausted\n{[10 * sum(range(1_000_000))] * 4}\n"
