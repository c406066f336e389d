"""A fault that passes costs `sliding_window` and `pack` nothing."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, no_file_descriptors, plain, run_python
from tests.windows.helpers import Dataset

ZERO = np.int64(0)
FILES = 200  # Far more than a source reads ahead.


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for part in range(FILES):
        pq.write_table(pa.table({"x": [2 * part, 2 * part + 1]}), folder / f"{part:03}.parquet")
    return folder


TRANSFORMATIONS = {
    "sliding": lambda rows: rows.apply(tfe.sliding_window(5, 2)),
    "padded blocks": lambda rows: (
        rows.batch(2).apply(tfe.sliding_window(5, 3, pad_value=-1, input_batched=True)).batch(4)
    ),
    "after a map": lambda rows: rows.map(tf.negative).prefetch(2).apply(tfe.sliding_window(5, 7)),
    "window": lambda rows: rows.apply(tfe.window(5, 7)).map(lambda own: own.reduce(ZERO, tf.add)),
    "fused": lambda rows: (
        rows.apply(tfe.window(5, 3, drop_remainder=True))
        .flat_map(lambda own: own.batch(5))
        .batch(4)
    ),
    "pack": lambda rows: rows.batch(2).apply(tfe.pack(7)).batch(3),
    "pack whole": lambda rows: rows.batch(2).apply(tfe.pack(7, split=False, open_rows=3)),
}


@pytest.mark.parametrize("case", TRANSFORMATIONS)
def test_running_out_of_file_descriptors(parts, case):
    expected = elements(TRANSFORMATIONS[case](Dataset.range(2 * FILES)))
    iterator = iter(TRANSFORMATIONS[case](tfe.ArrowDataset(parts, "x")))
    seen = [plain(next(iterator))]
    with no_file_descriptors(), pytest.raises(tf.errors.ResourceExhaustedError):
        while True:
            seen.append(plain(next(iterator)))
    for _ in range(1000):
        # A prefetch may still hold some of the errors.
        with contextlib.suppress(tf.errors.ResourceExhaustedError):
            for element in iterator:
                seen.append(plain(element))
            break
    assert seen == expected


def test_no_window_reaches_across_an_element_that_a_map_used_up():
    def check(row):
        if row == 2:
            raise tf.errors.ResourceExhaustedError(None, None, "too large")
        return row

    rows = Dataset.range(5).map(lambda row: tf.py_function(check, [row], tf.int64))
    assert elements(rows.apply(tfe.sliding_window(2)).ignore_errors()) == [[0, 1], [3, 4]]


@pytest.mark.slow
def test_running_out_of_memory_once():
    code = """
        import re, resource
        import tensorflow as tf, tfdata_ext as tfe
        options = tf.data.Options()
        options.autotune.enabled = False
        size = 150_000  # A batch is too large for what malloc has reserved.
        rows = tf.data.Dataset.range(size + 3 * 64 - 1)
        for windows in (
            rows.apply(tfe.window(size, 1, drop_remainder=True)).flat_map(lambda w: w.batch(size)),
            rows.apply(tfe.window(size, 1)).flat_map(lambda w: w.batch(size, drop_remainder=True)),
            rows.apply(tfe.sliding_window(size)),
        ):
            iterator = iter(windows.batch(64).with_options(options))
            held = [next(iterator)]
            used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
            resource.setrlimit(resource.RLIMIT_AS, (used + (16 << 20), -1))
            try:
                held.extend(iterator)
            except tf.errors.ResourceExhaustedError:
                print("exhausted", end=" ")
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            held.extend(iterator)
            print([int(batch[0, 0]) for batch in held])
            del held, iterator
    """
    assert run_python(code) == "exhausted [0, 64, 128]\n" * 3
