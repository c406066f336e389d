"""Concurrent iterators, abandoned ones, and memory over many epochs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, run_python
from tests.pipelines import COUNT, KINDS, batches
from tests.table_files import numbers, write


@pytest.mark.parametrize("kind", KINDS)
def test_threads_share_a_dataset_and_an_iterator(folder, kind):
    dataset = batches(kind, folder, batch_size=2, shuffle=True)
    shared = iter(dataset.repeat(5))
    with ThreadPoolExecutor(4) as pool:
        epochs = [np.concatenate(epoch).tolist() for epoch in pool.map(elements, [dataset] * 4)]
        shares = list(pool.map(elements, [shared] * 4))
    assert [sorted(epoch) for epoch in epochs] == [list(range(COUNT))] * 4
    assert len(set(map(tuple, epochs))) == 4
    seen = [number for share in shares for batch in share for number in batch]
    assert sorted(seen) == sorted([*range(COUNT)] * 5)


def test_cancellation_stops_a_pipeline_that_would_never_yield(tmp_path):
    path = write(numbers(100_000), tmp_path / "a", block_rows=1000)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        endless = tfe.ArrowDataset(path, "x", shuffle=True).repeat().filter(lambda x: x < 0)
        first = endless.take(1).get_single_element()
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(first, options=tf.compat.v1.RunOptions(timeout_in_ms=300))


def test_leaving_the_interpreter_in_mid_epoch(folder, tmp_path):
    path = write(numbers(2_000_000), tmp_path / "a", block_rows=20_000)
    printed = run_python(
        """
        import sys
        import numpy as np
        import tfdata_ext as tfe
        from tests.pipelines import KINDS, batches

        def datasets():
            yield tfe.ArrowDataset(sys.argv[2], batch_size=100, shuffle=True)
            yield tfe.ArrowDataset({"x": np.arange(10**6)}, batch_size=100, shuffle=True)
            yield from (batches(kind, sys.argv[1], shuffle=True) for kind in KINDS)

        for keep in (False, True):
            iterators = [iter(dataset.repeat().prefetch(1000)) for dataset in datasets()]
            print(len([next(iterator) for iterator in iterators]))
            if not keep:
                del iterators
        """,
        folder,
        path,
    )
    assert printed.split() == [str(len(KINDS) + 2)] * 2


def test_a_thousand_short_epochs_keep_memory_threads_and_files_flat(folder):
    printed = run_python(
        """
        import os, sys
        import tensorflow as tf
        from tests.pipelines import KINDS, batches

        parts = tuple(batches(kind, sys.argv[1], shuffle=True) for kind in KINDS)
        # Whole epochs, and ones that are dropped after a batch.
        both = tf.data.Dataset.zip(parts).concatenate(tf.data.Dataset.zip(parts).take(1))
        options = tf.data.Options()
        options.autotune.enabled = False  # Its model grows with every iterator of any dataset.
        for _ in range(2):
            both.repeat(500).with_options(options).reduce(0, lambda count, _: count + 1)
            pages = int(open("/proc/self/statm").read().split()[1])
            counts = [len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task")]
            print(pages * 4, *counts, len(open("/proc/self/maps").readlines()))
        """,
        folder,
    )
    before, after = (np.array(line.split(), int) for line in printed.splitlines())
    kilobytes, files, threads, mappings = after - before
    assert kilobytes < 8000 and files <= 0 and threads <= 4 and mappings < 100


def test_a_batch_that_is_held_is_never_written_again():
    values = np.arange(40 * 2**14).reshape(40, -1)  # Batches of a size that is recycled.
    dataset = tfe.ArrowDataset({"x": values.ravel()}, "x", batch_size=values.shape[1])
    held = [batch for i, batch in enumerate(dataset.as_numpy_iterator()) if i % 3 == 0]
    np.testing.assert_array_equal(held, values[::3])
