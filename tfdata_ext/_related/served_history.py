"""A History in stock ops: it chooses among a request's raw events, and its columns encode those."""

import dataclasses
import functools
import numbers
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfdata_ext._columns.raw_columns import RawColumn, checked
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Selector
from tfdata_ext._columns.selectors import Category, Stack
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import as_element, as_selector
from tfdata_ext._related import served_probes
from tfdata_ext._related.matching import clock_of, pairs_of
from tfdata_ext._related.related import _Related
from tfdata_ext._related.served_probes import REQUEST, compared

if TYPE_CHECKING:
    from tfdata_ext._related.history import History


@dataclasses.dataclass
class _Events:
    """The events of a batch, flat. `rows` has the row that each belongs to."""

    columns: Any
    rows: tf.Tensor
    ages: tf.Tensor | None = None

    def chosen(self, places: tf.Tensor) -> "_Events":
        columns = tf.nest.map_structure(lambda raw: raw.taken(places), self.columns)
        ages = None if self.ages is None else tf.gather(self.ages, places)
        return _Events(columns, tf.gather(self.rows, places), ages)

    def where(self, is_kept: tf.Tensor) -> "_Events":
        return self.chosen(tf.where(is_kept)[:, 0])


def _as_ragged(tensor: Any) -> tf.RaggedTensor:
    if isinstance(tensor, tf.RaggedTensor):
        return tensor
    return tf.RaggedTensor.from_tensor(tensor, row_splits_dtype=tf.int64)


def _given_events(name: str, request: Request) -> tuple[_Events, tf.Tensor]:
    """With the number of rows."""
    columns = request.members(name)
    if not isinstance(columns, Mapping) or not columns:
        raise ValueError(
            f'The Encoder needs "{name}" as a dict with a ragged tensor for each raw column of '
            f"the events, got {request.given(name)!r:.200}."
        )
    columns = tf.nest.map_structure(lambda raw: raw.typed(raw.values.dtype, is_list=True), columns)
    first = tf.nest.flatten(columns)[0]

    def lists_of(raw: RawColumn) -> tf.RaggedTensor:
        if raw.values.shape.rank < 2:
            raise ValueError(
                f'"{raw.name}" needs a list of events for each row, got {raw.values.shape}.'
            )
        return _as_ragged(raw.values)

    def flat(raw: RawColumn) -> RawColumn:
        lists, message = lists_of(raw), f'"{raw.name}" and "{first.name}" differ in their lengths.'
        is_same = lists.row_splits == lists_of(first).row_splits
        # Where the events came as structs, each has a flag for a member that is a null list.
        members = None if raw.is_null_member is None else _as_ragged(raw.is_null_member).values
        is_by_event = members is not None and members.shape.rank == 1
        return dataclasses.replace(
            raw,
            name=raw.name.removeprefix(f"{name}."),
            values=checked(lists.values, is_same, message),
            is_null=_as_ragged(raw.is_null).values,
            is_null_row=members if is_by_event and lists.shape.rank > 2 else None,
            is_null_member=None if is_by_event else members,
            # Python's empty lists have no type.
            is_all_null=raw.is_all_null or lists.flat_values.shape.num_elements() == 0,
        )

    rows = lists_of(first).value_rowids()
    return _Events(tf.nest.map_structure(flat, columns), rows), first.row_count()


def _falling(values: tf.Tensor) -> tf.Tensor:
    """The order from the greatest down, with ties as they come."""
    return tf.math.top_k(values, tf.size(values)).indices


def _earlier(history: "History", request: Request, events: _Events, needs_ages: bool) -> _Events:
    """Those that are strictly earlier and not too old, oldest first, as far as times are given."""
    reader, ((own_name, event_name),) = history._reader, pairs_of(history.time)
    given = request.nested(events.columns)
    if not request.has(own_name) or not given.has(event_name):
        if needs_ages or history.max_age is not None:
            raise ValueError(
                f'{reader} needs times for max_age and Age(). Pass "{own_name}" in the request, '
                f'and "{event_name}" in its "{history.name}".'
            )
        return events
    seen = history._time_types
    own = served_probes.as_adapted(request.raw(own_name), seen, own_name)
    other = served_probes.as_adapted(given.raw(event_name), seen, f"{history.name}.{event_name}")
    is_timed = history._has_met_times or not isinstance(history.max_age, numbers.Real | None)
    needs_unit = is_timed and (needs_ages or history.max_age is not None)
    for raw in (own, other) if seen is None else ():
        is_bare = raw.time is None and not raw.is_all_null
        if is_bare and (needs_unit or own.time or other.time):
            raise served_probes.unknown_unit(reader, raw.name)
    described = compared(own, REQUEST), compared(other, f'its "{history.name}"')
    clock = clock_of(reader, *described, history.max_age)
    times = served_probes.times_of(own, clock)
    if request.is_list:
        times = tf.fill(tf.shape(events.rows), tf.reduce_min(tf.boolean_mask(times, ~own.is_null)))
    else:
        times = tf.gather(times, events.rows)
    ages = served_probes.ages_of(times, served_probes.times_of(other, clock), clock)
    is_kept = ~other.is_null & (ages > 0) & served_probes.is_recent(ages, clock)
    places = tf.where(is_kept)[:, 0]
    for rank in (ages, -events.rows):
        places = tf.gather(places, _falling(tf.gather(rank, places)))
    seconds = tf.cast(ages, tf.float64) * tf.constant(clock.age_unit, tf.float64)
    return dataclasses.replace(events, ages=seconds).chosen(places)


def padding_of(selector: Selector) -> Any:
    """In the structure of its result: a value, or one for each place of a Stack."""
    if isinstance(selector, _Related):
        return as_element(padding_of, selector.columns)
    if isinstance(selector, Stack):
        values = [padding_of(as_selector(own)) for own in selector.names]
        return values if any(values) else 0
    return selector._pad_id if isinstance(selector, Category) else 0


def padded(places: tf.Tensor, padding: Any, encoded: Any) -> Any:
    """The encoded events at `places`, where the one after the last is padding."""
    if isinstance(padding, dict):
        return {key: padded(places, padding[key], own) for key, own in encoded.items()}
    if isinstance(padding, tuple):
        parts = map(functools.partial(padded, places), padding, encoded)
        return getattr(encoded, "_make", tuple)(parts)

    def pad(events: Any) -> Any:
        if isinstance(events, tf.RaggedTensor):
            lengths = tf.concat([events.row_lengths(), [0]], 0)
            return tf.gather(tf.RaggedTensor.from_row_lengths(events.values, lengths), places)
        row = tf.zeros(tf.concat([[1], tf.shape(events)[1:]], 0), events.dtype)
        row = row + tf.constant(padding, events.dtype) if padding else row
        return tf.gather(tf.concat([events, row], 0), places)

    return tf.nest.map_structure(pad, encoded)


def serve_history(history: "History", server: Server, needs_ages: bool) -> Step:
    name, size = history.name, history.size
    first: Callable[[], Any] = server.resource(("History", name), lambda: history._events)
    if first() != history._events():
        raise ValueError(
            f'Histories of different events have the name "{name}", so a request cannot tell them '
            "apart. Give each its own, by name=."
        )
    inner, padding = server.serve(history.columns), as_element(padding_of, history.columns)
    own_names = [own for own, _ in pairs_of(history.by) + pairs_of(history.time)]

    def step(request: Request) -> Any:
        events, row_count = _given_events(name, request)
        for own in filter(request.has, own_names):
            raw = request.raw(own)
            # What all rows of a list share may be given once.
            rows = tf.minimum(events.rows, raw.row_count() - 1) if request.is_list else events.rows
            events = events.where(~tf.gather(raw.is_null, rows))
        events = _earlier(history, request, events, needs_ages)
        ends = tf.searchsorted(events.rows, tf.range(row_count), "right", tf.int64)
        counts = tf.minimum(ends - tf.concat([[0], ends], 0)[:-1], size)
        steps = tf.range(size, dtype=tf.int64)
        newest = tf.ragged.range(ends - counts, ends).values
        events = events.chosen(newest)
        count = tf.size(newest, tf.int64)
        places = tf.cumsum(counts, exclusive=True)[:, None] + steps
        places = tf.where(steps < counts[:, None], places, count)
        nested = request.nested(events.columns, tf.ones([count], bool), events.ages)
        return padded(places, padding, inner(nested))

    return step
