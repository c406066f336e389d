"""What `adapt` counts for a Category while the batches go by."""

import ctypes
import weakref

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import bridge
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.native import library
from tfdata_ext._columns.category_values import TEXT_KINDS, CategoryValues, Kind, check_size
from tfdata_ext._columns.key_types import family_of
from tfdata_ext._columns.statistics import address, flat_values

_HASHED_AT_ONCE = 1 << 18
_VALUE_KINDS: dict[str | None, Kind] = {
    None: "string",
    "string": "string",
    "bytes": "bytes",
    "uuid": "bytes",
    "boolean": "boolean",
    "float": "float",
}


class IdCounts:
    """How often each id has come."""

    def __init__(self, size: int) -> None:
        self.counts = np.zeros(size, np.int64)

    def add(self, batch: tf.Tensor | tf.RaggedTensor) -> None:
        np.add.at(self.counts, flat_values(batch), 1)


class NullCount:
    def __init__(self) -> None:
        self.count = 0

    def add(self, batch: tf.Tensor | tf.RaggedTensor) -> None:
        self.count += int(np.count_nonzero(flat_values(batch)))


class ValueCounts:
    """How often each value of some columns has come. One thread at a time may use it."""

    def __init__(self, name: str) -> None:
        self.nulls = NullCount()
        self._name = name
        self.kind: str | None = None
        self._counter = ctypes.c_void_p(int(bridge.call("new_counter")[0]))
        # Not at exit, when a thread that Ctrl-C has left behind may still be counting.
        weakref.finalize(self, library.tfdata_ext_delete_counter, self._counter).atexit = False

    def expect(self, name: str, kind: str | None) -> None:
        """Says which kind of KeyType one of the columns holds."""
        kinds = {kind, self.kind}
        if self.kind is None:
            self._name, self.kind = name, kind
        elif kinds == {"integer", "float"}:
            self.kind = "float"
        elif kind not in (None, self.kind) and (
            kinds & {"boolean", "uuid"} or family_of(str(kind)) != family_of(self.kind)
        ):
            raise ValueError(
                f'"{self._name}" and "{name}" share their values, but hold {self.kind} and {kind} '
                "values. Store them as one type, or leave out shared=."
            )

    def add(self, batch: tf.Tensor) -> None:
        tally = batch.numpy()
        sizes = bridge.call("add_tally", self._counter, tally, ctypes.c_int64(len(tally)))
        check_size(self._name, *sizes.tolist())

    def ranked(
        self, min_count: int, max_size: int | None, unknown: int | None
    ) -> tuple[CategoryValues, np.ndarray | None]:
        """The values that are kept and, with a number of `unknown` ids, the count of each id."""
        kind = _VALUE_KINDS.get(self.kind, "integer")
        limits = map(ctypes.c_int64, (min_count, max_size or INT64_MAX))
        texts, counts = self._chosen("rank_values", *limits, ctypes.c_bool(kind not in TEXT_KINDS))
        if unknown:
            counts = np.concatenate([[self.nulls.count], self._of_others(unknown), counts])
        return CategoryValues.of(kind, texts), None if unknown is None else counts

    def _of_others(self, unknown: int) -> np.ndarray:
        texts, counts = self._chosen("choose_others")
        if unknown == 1:
            return counts.sum(keepdims=True)
        by_id = np.zeros(unknown, np.int64)
        for start in range(0, len(texts), _HASHED_AT_ONCE):
            own = slice(start, start + _HASHED_AT_ONCE)
            with eagerly():
                strings = texts[own].to_numpy(zero_copy_only=False)
                ids = tf.strings.to_hash_bucket_fast(strings, unknown).numpy()
            np.add.at(by_id, ids, counts[own])
        return by_id

    def _chosen(self, choice: str, *arguments: object) -> tuple[pa.LargeBinaryArray, np.ndarray]:
        count, size = bridge.call(choice, self._counter, *arguments).tolist()
        offsets, text = np.empty(count + 1, np.int64), np.empty(size, np.uint8)
        counts = np.empty(count, np.int64)
        library.tfdata_ext_copy_chosen(self._counter, *map(address, (offsets, text, counts)))
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        return pa.Array.from_buffers(pa.large_binary(), count, buffers), counts
