"""Uses a dataset from several threads at once. `make sanitize` does so under ThreadSanitizer.

TensorFlow's binary hides its own locks from the sanitizer, so no element may pass through one of
its threads: these tests use no `prefetch` and no parallel `map`.
"""

import collections
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

from tests.helpers import elements, plain, with_threads


def _on_own_threads(dataset):
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return with_threads(dataset.with_options(options), 4)


def _counted(batches):
    return collections.Counter(map(repr, batches))


def check_shared(make_dataset):
    """Threads that share an iterator get what one gets, while others save it and read their own."""
    expected = elements(_on_own_threads(make_dataset().repeat(2)))
    shared, other = iter(_on_own_threads(make_dataset().repeat(2))), _on_own_threads(make_dataset())

    def save():
        handle = shared._iterator_resource
        return [tf.raw_ops.SerializeIterator(resource_handle=handle) for _ in range(5)]

    def abandon():
        return plain(next(iter(other)))

    with ThreadPoolExecutor(7) as pool:
        beside = [pool.submit(work) for work in (save, abandon, abandon, lambda: elements(other))]
        shares = list(pool.map(elements, [shared] * 3))
    assert all(own.result() is not None for own in beside)
    assert _counted(batch for share in shares for batch in share) == _counted(expected) != {}
