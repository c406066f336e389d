"""A job of real JAX processes restarts, also on another number of them."""

import concurrent.futures
import json

import pytest

from tests.callbacks.jobs import ROWS
from tests.helpers import run_python
from tests.storage.servers import free_port

WORKER = """
    import functools, json, os, sys
    import jax
    from jax._src.lib import _jax

    folder, address, count, index = *sys.argv[1:3], *map(int, sys.argv[3:])
    if count > 1:
        # Or it would listen on the address of the host's name.
        gloo = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
        _jax.make_gloo_tcp_collectives = gloo
        jax.distributed.initialize(address, count, index, coordinator_bind_address=address)
    import keras
    from tests.callbacks.jobs import rows, run

    keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))

    def train(seed=None):
        return rows(batch_size=16 // count, drop_remainder=True, shard="auto", seed=seed).repeat()

    seen = {"elastic": run(train(), f"{folder}/elastic", 2, stop=1 if count > 1 else None)}
    if count > 1:
        seen["unbroken"] = run(train(seed=index), None, 2)
        run(train(seed=index), f"{folder}/own seeds", 2, stop=2)
        jax.experimental.multihost_utils.sync_global_devices("stopped")
        seen["own seeds"] = run(train(seed=index), f"{folder}/own seeds", 2)
        run(train(), f"{folder}/disk {index}", 2, stop=1)
        try:
            run(train(), f"{folder}/disk {index}", 2)
        except ValueError as error:
            seen["not shared"] = str(error).replace(f"disk {index}", "disk")
    print(json.dumps(seen))
"""


def job(folder, count):
    address = f"127.0.0.1:{free_port()}"

    def worker(index):
        variables = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "no_proxy": "127.0.0.1"}
        printed = run_python(WORKER, folder, address, count, index, **variables)
        return json.loads(printed.splitlines()[-1])

    with concurrent.futures.ThreadPoolExecutor(count) as threads:
        return list(threads.map(worker, range(count)))


@pytest.mark.slow
def test_a_job_that_is_stopped_on_two_workers_finishes_on_one(tmp_path):
    first, second = job(tmp_path, 2)
    assert first == second and len(first["elastic"]) == ROWS // 3
    assert first["own seeds"] == first["unbroken"]
    assert "all must see it" in first["not shared"]
    (alone,) = job(tmp_path, 1)
    assert alone["elastic"][: ROWS // 3] == first["elastic"]
    assert sorted(alone["elastic"]) == list(range(ROWS))
