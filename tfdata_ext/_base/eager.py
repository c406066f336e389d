"""Work that is done once, when a dataset is made, whatever graph is being built."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Runs ops at once and on the CPU, even while a graph is being built."""
    with tf.init_scope(), tf_private.eager_mode(), tf.device("CPU"):
        yield


def can_capture() -> bool:
    return tf.executing_eagerly() or tf.compat.v1.executing_eagerly_outside_functions()


def op_input(tensor: tf.Tensor) -> Any:
    """An eager tensor as an op can take it: shared, or else as a constant of a TF1 graph."""
    return tensor if can_capture() else tensor.numpy()
