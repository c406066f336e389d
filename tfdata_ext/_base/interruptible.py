"""Long eager calls that Ctrl-C stops at once.

Python sees a signal only between its own instructions, so a call that stays in native code is
made on another thread while this one waits.
"""

import concurrent.futures
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.eager import eagerly

_Result = TypeVar("_Result")

# The system may deliver a signal to any thread, and then a wait is not woken.
_SECONDS_PER_WAIT = 0.1
# A kernel that still runs when Python exits can crash it.
_SECONDS_TO_STOP = 0.5


def call(
    function: Callable[[], _Result],
    cancel: Callable[[], Any] | None = None,
    waiting: Callable[[], Any] | None = None,
) -> _Result:
    """What `function` returns or raises. It must release the GIL, and should not `warn`.

    On Ctrl-C, `cancel` asks it to stop. With no `cancel`, it runs on to its end unheeded.
    `waiting` is called several times a second meanwhile.
    """
    if threading.current_thread() is not threading.main_thread():
        return function()
    future: concurrent.futures.Future[_Result] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, name="tfdata_ext call", daemon=True)
    try:
        thread.start()
        while concurrent.futures.wait([future], _SECONDS_PER_WAIT).not_done:
            if waiting is not None:
                waiting()
    except BaseException:
        if cancel is not None:
            cancel()
            concurrent.futures.wait([future], _SECONDS_TO_STOP)
        raise
    return future.result()


def run_op(
    name: str,
    inputs: Sequence[Any],
    outputs: int,
    waiting: Callable[[], Any] | None = None,
    **attrs: Any,
) -> list[tf.Tensor]:
    """The outputs of an op such as "Ext>ReadTextStart", whose kernel should `ThrowIfCancelled`."""
    manager = tf_private.CancellationManager()

    def run() -> list[tf.Tensor]:
        with eagerly():
            tensors = [tf.convert_to_tensor(value) for value in inputs]
            return tf_private.execute(name, tensors, outputs, attrs, manager)

    return call(run, manager.start_cancel, waiting)


def elements(dataset: tf.data.Dataset) -> Iterator[Any]:
    """Iterates over a dataset whose elements are few and slow. Ctrl-C cancels its iterator."""
    spec = dataset.element_spec
    types = [dtype.as_datatype_enum for dtype in tf_private.structure.get_flat_tensor_types(spec)]
    shapes = tf_private.structure.get_flat_tensor_shapes(spec)
    with eagerly():
        iterator = iter(dataset)
    while True:
        try:
            tensors = run_op(
                "IteratorGetNext",
                [tf_private.handle_of(iterator)],
                len(types),
                output_types=types,
                output_shapes=shapes,
            )
        except tf.errors.OutOfRangeError:
            return
        with eagerly():
            element = tf_private.structure.from_compatible_tensor_list(spec, tensors)
        yield element
