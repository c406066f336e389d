"""A Lookup in stock ops: it gathers raw rows of its table, and its columns encode those."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns.leaves import all_leaves
from tfdata_ext._columns.planner import Planner, flat_outputs
from tfdata_ext._columns.raw_columns import RawColumn, checked
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Slot
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import as_selector
from tfdata_ext._related import served_probes
from tfdata_ext._related.matching import (
    Compared,
    check_single,
    clock_of,
    common_kind,
    pairs_of,
)
from tfdata_ext._related.served_probes import REQUEST, compared, key_texts
from tfdata_ext._tables.grouping import group_rows
from tfdata_ext._tables.named_tables import SideRows
from tfdata_ext._tables.raw_loading import raw_columns
from tfdata_ext._tables.relations import Clock

if TYPE_CHECKING:
    from tfdata_ext._related.lookup import Lookup

# A SavedModel holds the keys in its graph, which has room for 2 GB in all.
MAX_KEY_BYTES = 1 << 30
_NO_KEY = -1


class _Held(tf.Module):
    """Tensors as variables, which a SavedModel stores beside its graph."""

    def __init__(self, tensors: Any) -> None:
        super().__init__()
        flat = tf.nest.flatten(tensors, expand_composites=True)
        self._variables = [tf.Variable(own, trainable=False) for own in flat]
        specs = tf.nest.map_structure(tf.type_spec_from_value, tensors)
        self._pack = functools.partial(tf.nest.pack_sequence_as, specs, expand_composites=True)

    def read(self) -> Any:
        return self._pack([own.value() for own in self._variables])


class _HeldColumn(_Held):
    def __init__(self, raw: RawColumn) -> None:
        tensors = {name: own for name, own in vars(raw).items() if tf.is_tensor(own)}
        super().__init__(tensors)
        others = {name: own for name, own in vars(raw).items() if name not in tensors}
        self._make = functools.partial(RawColumn, **others)

    def column(self) -> RawColumn:
        return self._make(**self.read())


def _key_column(side: SideRows, column: Compared) -> RawColumn:
    raw = raw_columns(side.table, column.name, side.rows)
    if pa.types.is_decimal(column.arrow) and tf.reduce_any(tf.abs(raw.values) >= 2**53):
        raw = raw_columns(side.table, column.name, side.rows, tf.int64)  # A float would round it.
    return raw


class _Index(tf.Module):
    """Finds rows, which are sorted by a code: their key's number, then their time's rank."""

    def __init__(self, reader: str, side: SideRows, key: list[Compared], time: Compared | None):
        super().__init__()
        columns = [_key_column(side, own) for own in key]
        texts, is_null = (own.numpy() for own in key_texts(columns))
        encoded = pa.array(texts, pa.large_binary(), mask=is_null).dictionary_encode()
        distinct, numbers = encoded.dictionary, encoded.indices.fill_null(_NO_KEY).to_numpy()
        if distinct.nbytes > MAX_KEY_BYTES:
            raise ValueError(
                f"{reader} needs the keys of {side}, which take {distinct.nbytes:,} bytes, and an "
                f"Encoder holds at most {MAX_KEY_BYTES >> 30} GiB of them. Give it fewer rows."
            )
        # No key is written as ":", and a table needs one.
        keys = distinct.to_numpy(zero_copy_only=False) if len(distinct) else [b":"]
        values = (
            tf.range(len(keys), dtype=tf.int64) if len(distinct) else tf.constant([-1], "int64")
        )
        initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(keys, tf.string), values)
        self._numbers = tf.lookup.StaticHashTable(initializer, _NO_KEY)

        times = np.zeros(len(numbers), np.int64)
        if time is not None:
            raw = raw_columns(side.table, time.name, side.rows)
            times = served_probes.times_of(raw, Clock(is_real=time.is_real)).numpy()
            numbers = np.where(raw.is_null, _NO_KEY, numbers)
        order, starts = group_rows(numbers, times)
        if time is None and len(repeated := np.flatnonzero(np.diff(starts) > 1)):
            raise _repeated_key(side, columns, order[starts[repeated[0]]])
        distinct_times, ranks = np.unique(times[order], return_inverse=True)
        self._codes_per_key = len(distinct_times) + 1
        codes = numbers[order].astype(np.int64) * self._codes_per_key + ranks + 1
        # Each begins with an entry that stands for no match.
        arrays = np.append(-1, codes), np.append(0, order), np.append(times[:1], distinct_times)
        self._sorted = _Held(tuple(map(tf.constant, arrays)))

    def find(self, key: list[RawColumn], time: RawColumn | None, clock: Clock | None) -> tuple:
        """Each probe's row, and whether it has none."""
        codes, rows, event_times = self._sorted.read()
        texts, is_null = key_texts(key)
        numbers, ranks = self._numbers.lookup(texts), 1
        if time is not None and clock is not None:
            times, is_null = served_probes.times_of(time, clock), is_null | time.is_null
            event_times = tf.cast(event_times, times.dtype)
            latest = served_probes.latest_event_times(times, clock)
            ranks = tf.searchsorted(event_times[1:], latest, "right", tf.int64)
        wanted = tf.maximum(numbers * self._codes_per_key + ranks, 0)
        places = tf.searchsorted(codes, wanted, "right", tf.int64) - 1
        found = tf.gather(codes, places)
        is_found = ~is_null & (numbers != _NO_KEY) & (found // self._codes_per_key == numbers)
        if time is not None and clock is not None and clock.max_age is not None:
            own_times = tf.gather(event_times, found % self._codes_per_key)
            is_found &= served_probes.is_recent(
                served_probes.ages_of(times, own_times, clock), clock
            )
        return tf.gather(rows, places), ~is_found


def _repeated_key(side: SideRows, key: list[RawColumn], row: int) -> ValueError:
    def shown(raw: RawColumn) -> str:
        value = raw.values[row].numpy()
        if isinstance(value, bytes):
            return f'"{value[:100].decode(errors="backslashreplace")}"'
        if raw.time is not None:
            return str(pa.array([value]).cast(compared(raw, "").arrow)[0])
        return str(value).removesuffix(".0")

    parts = ", ".join(f"{raw.name}={shown(raw)}" for raw in key)
    return ValueError(
        f"{side} has the key {parts} twice, so a Lookup cannot tell which row is meant. Drop one "
        "of them, name more columns in on=, or pass time= to take the latest."
    )


def _held_columns(server: Server, side: SideRows, outputs: list[Any]) -> dict[str, Any]:
    """The raw columns that these outputs read, with dicts for structs."""

    def hold(raw: RawColumn) -> _HeldColumn:
        return server.resource((side, raw.name), lambda: _HeldColumn(raw))

    held: dict[str, Any] = {}
    for path in dict.fromkeys(path for leaf in all_leaves(outputs) for path in leaf.own_paths):
        members, name = held, ".".join(path)
        for outer in path[:-1]:
            members = members.setdefault(outer, {})
        members[path[-1]] = server.resources.get((side, name)) or tf.nest.map_structure(
            hold, raw_columns(side.table, name, side.rows)
        )
    return held


def _flat(tensor: Any) -> tf.Tensor:
    return tf.reshape(getattr(tensor, "flat_values", tensor), [-1])


def _row_of_each_item(lists: RawColumn) -> tf.Tensor:
    rows = tf.reshape(tf.range(lists.row_count()), [-1] + [1] * (lists.values.shape.rank - 1))
    return _flat(tf.zeros_like(lists.is_null, tf.int64) + rows)


def _item_by_item(probes: list[RawColumn], lists: RawColumn) -> list[RawColumn]:
    """The items of each column. One of single values stands beside each item of `lists`."""
    rows, items = _row_of_each_item(lists), []
    for raw in probes:
        if raw.values.shape.rank == 1:
            items.append(raw.taken(rows))
            continue
        message = f'The lists of "{raw.name}" and "{lists.name}" differ in length.'
        values = checked(_flat(raw.values), _row_of_each_item(raw) == rows, message)
        items.append(
            dataclasses.replace(raw, values=values, is_null=_flat(raw.is_null), is_null_row=None)
        )
    return items


def _arranged(like: Any, rows: Any) -> Any:
    """`rows` has one for each value of `like`, and takes its axes."""
    if isinstance(like, tf.RaggedTensor):
        inner = _arranged(like.flat_values, rows)
        return tf.RaggedTensor.from_nested_row_splits(inner, like.nested_row_splits, validate=False)
    places = tf.reshape(tf.range(tf.size(like)), tf.shape(like))
    return rows if like.shape.rank == 1 else tf.gather(rows, tf.ensure_shape(places, like.shape))


def serve_lookup(lookup: "Lookup", server: Server, slot: Slot | None) -> Step:
    reader, side = lookup._reader, lookup._side(server.tables)
    planner = Planner(side.table.schema, server.fill_nulls, tables=server.tables)
    planner = lookup._side_planner(planner, side)
    pairs = pairs_of(lookup.on) + pairs_of(lookup.time)
    others = [Compared.of(reader, planner, name, str(side)) for _, name in pairs]
    check_single(reader, others)
    key_count, side_time = len(pairs_of(lookup.on)), others[-1] if lookup.time else None
    if side_time is not None:
        clock_of(reader, side_time, side_time, lookup.max_age)
    make_index = functools.partial(_Index, reader, side, others[:key_count], side_time)
    index = server.resource((side, tuple(others), key_count), make_index)
    if slot is None:
        outputs, inner = flat_outputs(planner.plan(lookup.columns)), server.serve(lookup.columns)
    else:
        only = as_selector(lookup.columns)
        outputs, inner = [only._plan(planner, slot)], only._serve(server, slot)
    held = _held_columns(server, side, outputs)

    def probe(request: Request, name: str, other: Compared) -> RawColumn:
        raw = served_probes.as_adapted(request.raw(name), lookup._time_types, name)
        is_bare = raw.time is None and raw.values.dtype.is_integer and not raw.is_all_null
        if is_bare and lookup._time_types is None and pa.types.is_temporal(other.arrow):
            raise served_probes.unknown_unit(reader, name)
        common_kind(reader, compared(raw, REQUEST), other)
        return raw

    def step(request: Request) -> Any:
        probes = [
            probe(request, name, other) for (name, _), other in zip(pairs, others, strict=True)
        ]
        if request.is_list:  # What all rows share may be given once.
            places = tf.range(tf.reduce_max([raw.row_count() for raw in probes]))
            probes = [raw.taken(places * tf.cast(raw.row_count() > 1, tf.int64)) for raw in probes]
        lists = max(probes, key=lambda raw: raw.values.shape.rank)
        if lists.values.shape.rank > 1:
            if slot:
                raise ValueError(f'Stack takes one number a row, and "{lists.name}" holds lists.')
            probes = _item_by_item(probes, lists)
        time = probes.pop() if side_time else None
        clock = (
            side_time
            and time
            and clock_of(reader, compared(time, REQUEST), side_time, lookup.max_age)
        )
        rows, is_missing = index.find(probes, time, clock)
        found = tf.nest.map_structure(lambda own: own.column().taken(rows, is_missing), held)
        encoded = inner(request.nested(found, is_observed=~is_missing))
        return tf.nest.map_structure(functools.partial(_arranged, lists.values), encoded)

    return step
