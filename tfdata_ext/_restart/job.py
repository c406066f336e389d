"""What the processes of a job must do together. Each calls these at the same point."""

import sys
from typing import Any

import keras
import numpy as np
import tensorflow as tf


def _has_jax_peers() -> bool:
    return keras.backend.backend() == "jax" and sys.modules["jax"].process_count() > 1


def gather(model: keras.Model, numbers: list[int]) -> list[list[int]]:
    """These int64 values from each process that trains `model`, in the processes' order."""
    own = np.array([0, *numbers], np.int64).view(np.int32)  # JAX would cut 64 bits to 32.
    strategy = getattr(model, "distribute_strategy", None)
    if _has_jax_peers():
        from jax.experimental import multihost_utils

        rows = np.array(multihost_utils.process_allgather(own))
    elif isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        values = strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(own[None])
        )
        rows = strategy.gather(values, axis=0).numpy()[:: len(strategy.extended.worker_devices)]
    else:
        rows = own[None]
    return np.ascontiguousarray(rows).view(np.int64)[:, 1:].tolist()


def whole_value(variable: Any) -> np.ndarray:
    """Also of a variable that is spread over several hosts."""
    value = variable.value
    if _has_jax_peers() and not (value.is_fully_addressable or value.is_fully_replicated):
        from jax.experimental import multihost_utils

        value = multihost_utils.process_allgather(value, tiled=True)
    elif isinstance(value, tf.Variable):
        value = value.numpy()  # Keras's way there draws a warning from NumPy.
    return np.asarray(keras.ops.convert_to_numpy(value), variable.dtype)
