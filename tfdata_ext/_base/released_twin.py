"""Opens stored checkpoints of format 1: see kernels/ops/source/released_twin.h."""

import ctypes
from collections.abc import Callable

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.native import library, ops

# From the op's batch_size, drop_remainder and max_batches.
TwinMaker = Callable[[int, bool, int], tf.data.Dataset]

_offers: dict[int, TwinMaker] = {}


@ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_bool, ctypes.c_int64)
def _answer(ticket: int, batch_size: int, drop_remainder: bool, max_batches: int) -> None:
    with eagerly():
        try:
            twin = _offers[ticket](batch_size, drop_remainder, max_batches)
            answer = tf_private.variant_of(twin)
        except Exception as error:  # The kernel raises it from `restore`.
            answer = tf.constant(ascii(error))
        ops.ext_answer_released(answer)


library.tfdata_ext_plan_released_by(_answer)


def offer(state: tf.Tensor, make_twin: TwinMaker) -> None:
    """`make_twin` is kept for as long as the state lives, so it must not refer to the state."""
    with eagerly():
        ticket, ended = ops.ext_offer_released(state)
    for own in ended.numpy().tolist():
        _offers.pop(own, None)
    _offers[int(ticket)] = make_twin
