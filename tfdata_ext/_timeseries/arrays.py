"""One array of steps, and perhaps one of labels, as a table."""

from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._tables import in_memory


def is_array_of_steps(source: Any, inputs: Any) -> bool:
    """Strings are steps only if no column is selected from them. Otherwise they are paths."""
    dtype = getattr(source, "dtype", None)
    is_text = dtype is tf.string or getattr(dtype, "kind", "") in set("SUO")
    return in_memory.is_array(source) and not (is_text and inputs is not None)


def _column(name: str, array: Any) -> pa.ChunkedArray:
    table = in_memory.as_table({name: array})
    assert table is not None
    return table[name]


def array_source(
    array: Any, inputs: Any, labels: Any, label_offset: Any
) -> tuple[pa.Table, int | None]:
    """The columns "source" and "labels", and the number of labels if they end early."""
    if inputs is not None:
        raise ValueError(f"An array has no columns, so inputs must be None, got {inputs!r:.200}.")
    steps = _column("source", array)
    if labels is None:
        return pa.table({"source": steps}), None
    if label_offset is None:
        raise ValueError(
            "With an array of labels, pass label_offset: 0 if labels[i] belongs to the window that "
            "starts at i, as in Keras, or the window's size if it is the value at step i."
        )
    targets = _column("labels", labels)
    count = len(targets)
    if count != len(steps) and (label_offset != 0 or not count):
        raise ValueError(
            f"The arrays must have one length, got {len(steps)} steps and {count} labels. If the "
            "labels are already shifted, as for Keras, pass label_offset=0."
        )
    if count >= len(steps):
        return pa.table({"source": steps, "labels": targets[: len(steps)]}), None
    # Stand-ins that no window takes, and that add no null of their own.
    last = targets[count - 1 :].combine_chunks()
    rest = pa.concat_arrays([last] * (len(steps) - count))
    targets = pa.chunked_array([*targets.chunks, rest])
    return pa.table({"source": steps, "labels": targets}), count
