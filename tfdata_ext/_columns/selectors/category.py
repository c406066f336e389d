"""Category: values as ids."""

import contextlib
import copy
import dataclasses
import functools
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks, interruptible
from tfdata_ext._columns import arrow_types, key_texts
from tfdata_ext._columns.arrow_types import Level
from tfdata_ext._columns.category_values import MAX_VALUES, CategoryValues, as_list
from tfdata_ext._columns.key_types import KeyType, as_nanoseconds, as_times, family_of
from tfdata_ext._columns.leaves import Coding, KeyForm, Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn, checked, exact_cast
from tfdata_ext._columns.selector import (
    Selector,
    Slot,
    check_holds_ids,
    checked_name,
    unadapted,
)
from tfdata_ext._columns.selectors.column import TIME_TYPES, Column
from tfdata_ext._columns.serving import Server, Step, reading
from tfdata_ext._columns.shaping import Shaping
from tfdata_ext._columns.survey import Survey
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._columns.value_counts import IdCounts, ValueCounts

_MISSING = -1
# Those that decide which value has which id.
_OPTIONS = ("values", "max_size", "min_count", "unknown")


class Category(Selector):
    """Turns a column of strings, numbers, booleans, times or UUIDs into `int64` ids.

    Id 0 is null and padding, ids 1 to `unknown` are for other values, and `values` follow in order.

    Args:
        name: The column. Lists give ragged ids.
        values: The known values. None leaves them to `adapt`.
        max_size: `adapt` keeps at most this many values, the most frequent.
        min_count: `adapt` keeps the values that it sees at least this often.
        unknown: How many ids the other values are hashed into. 0 is for labels: `values` count
            from 0, a null or any other value is an error, and padding is -1.
        length: Cuts or pads each list to this many ids.
        shared: A name. `adapt` finds one list of values for all that have it.

    Example:
        >>> table = pa.table({"city": ["Oslo", "Lima", None, "Pune"]})
        >>> city = tfe.Category("city", ["Lima", "Oslo"])
        >>> [int(id) for id in tfe.ArrowDataset(table, city)], city.size
        ([3, 2, 0, 1], 4)
    """

    _learned = ("_counts", "_seen", "_time")
    # Pickles of release 0.1 lack these.
    shared: str | None = None
    _counts: np.ndarray | None = None
    # The KeyType that `adapt` saw. Times that were given as values have a `_time` with no unit.
    _seen: str | None = None
    _time: TimeType | None = None

    def __init__(
        self,
        name: str,
        values: Any = None,
        *,
        max_size: int | None = None,
        min_count: int = 1,
        unknown: int = 1,
        length: int | None = None,
        shared: str | None = None,
    ) -> None:
        self.name = checked_name(name)
        self._values = None if values is None else self._checked_values(values)
        self.max_size = checks.optional_integer("max_size", max_size)
        self.min_count = checks.integer("min_count", min_count)
        self.unknown = checks.integer("unknown", unknown, minimum=0)
        self.length = checks.optional_integer("length", length)
        if not isinstance(shared, str | None):
            raise TypeError(f'shared must be a name such as "airport", got {shared!r:.200}.')
        self.shared = shared
        if self._values is not None and not 0 < self.size <= checks.INT64_MAX:
            raise ValueError(
                f'Category "{name}" has {len(self._values)} values and unknown={unknown}, so '
                f"{self.size} ids. It needs at least 1, and fewer than 2**63."
            )

    def _checked_values(self, values: Any) -> CategoryValues:
        if not isinstance(values, CategoryValues):
            values = as_list(self.name, values)
            if values and isinstance(values[0], TIME_TYPES):
                values, self._time = as_nanoseconds(self.name, values)
        return CategoryValues.checked(self.name, values)

    def _listed(self, values: CategoryValues) -> list[Any]:
        return as_times(values.as_list, self._time) if self._time else values.as_list

    @property
    def values(self) -> list[Any] | None:
        """A new list of the known values in the order of their ids, or None before `adapt`."""
        return None if self._values is None else list(self._listed(self._values))

    @property
    def size(self) -> int:
        """The number of ids, which is an embedding's `input_dim`."""
        return self._first_id + len(self._known())

    @property
    def counts(self) -> np.ndarray:
        """How often `adapt` saw each id, those of null and of unknown values too."""
        self._known()
        if self._counts is None:
            raise ValueError(
                f'Category "{self.name}" has no counts: its values were given, or saved by release '
                f"0.1. Call tfe.adapt on it, which counts up to {MAX_VALUES:,} unknown ids, and "
                "keeps its values."
            )
        return self._counts.copy()

    def invert(self, ids: Any) -> np.ndarray:
        """The value of each id, in an array of objects, or None where an id has no value.

        Example:
            >>> tfe.Category("city", ["Lima", "Oslo"]).invert([3, 1, 2]).tolist()
            ['Oslo', None, 'Lima']
        """
        known, given = self._listed(self._known()), np.asarray(ids)
        if given.size and given.dtype.kind not in "iu":
            raise TypeError(f"ids must be an array of integers, got {ids!r:.200}.")
        places = (id - self._first_id for id in given.reshape(-1).tolist())
        values = (known[place] if 0 <= place < len(known) else None for place in places)
        return np.fromiter(values, object, given.size).reshape(given.shape)

    @property
    def _first_id(self) -> int:
        return self.unknown + 1 if self.unknown else 0

    @property
    def _pad_id(self) -> int:
        return 0 if self.unknown else -1

    def _known(self) -> CategoryValues:
        if self._values is None:
            raise unadapted(self, "values")
        return self._values

    def _arguments(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in (*_OPTIONS[1:], "length", "shared")}
        return {"name": self.name, "values": self._values, **options}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Category):
            return NotImplemented
        return self._arguments() == other._arguments()

    def __repr__(self) -> str:
        shown = self._arguments() | {"values": self._shown_values()}
        shown = {name: own if name == "values" else repr(own) for name, own in shown.items()}
        return f"Category({', '.join(f'{name}={own}' for name, own in shown.items())})"

    def _shown_values(self) -> str:
        if self._time is None or self._values is None:
            return repr(self._values)
        first = CategoryValues(self._values.kind, self._values.texts[:3])
        shown = str(list(map(str, self._listed(first))))
        return shown if len(self._values) <= 3 else f"{shown[:-1]}, ...]"

    def _check_stacked(self, dtype: tf.DType) -> None:
        if not dtype.is_integer:
            raise ValueError(
                f'Category "{self.name}" is in a Stack of {dtype.name}, which would '
                "round large ids. Put ids in a Stack of their own, with dtype=tf.int64."
            )
        if self._values is not None:
            check_holds_ids(f'Category "{self.name}"', self.size, dtype)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        return Output((self._leaf(planner, slot.dtype if slot else tf.int64),))

    def _leaf(self, planner: Planner, dtype: tf.DType) -> Leaf:
        name = self.name
        path, scalar, levels = planner.values_of("Category", name)
        stored = KeyType.of(planner.schema, path, scalar.arrow)
        kind, own = stored.kind, self._kind()
        # A folder's name is text and may spell a number.
        is_folder = path[0] in planner.schema.partitions and kind in ("string", "integer")
        if kind and not self._takes(kind, is_folder):
            raise ValueError(self._misfit(str(scalar.arrow)))
        coding, form = Coding(self._known(), self.unknown), _key_form(stored, own)
        if self.length is None:
            parses = (
                is_folder and kind == "string" and own is not None and family_of(own) == "number"
            )
            return Leaf(
                name, path, dtype, levels, parses_partition=parses, coding=coding, key_form=form
            )
        if scalar == arrow_types.NULL:
            levels = levels or (Level(),)
        if len(levels) != 1 or levels[0].axes:
            raise ValueError(
                f'Category "{name}" has length={self.length}, which is for a column with one '
                "list in each row. Leave it out."
            )
        column = Column(name, dtype=dtype, shape=[self.length], pad=self._pad_id, truncate=True)
        shaped = column._leaf(planner, path, arrow_types.NULL, levels)
        return dataclasses.replace(shaped, fill=None, coding=coding, key_form=form)

    def _kind(self) -> str | None:
        """The kind of KeyType that its ids are for, if it knows."""
        if self._time:
            return self._time.kind
        shown = self._known().key_kind
        return self._seen if shown is None or self._seen in ("float", "uuid") else shown

    def _takes(self, kind: str, is_folder: bool = False) -> bool:
        if (own := self._kind()) is None or family_of(own) == family_of(kind):
            return True
        if is_folder:
            return family_of(own) in ("text", "number")
        # An integer is hashed as its text. The reverse is a guess: 1 may have been "01" or "true".
        return own == "integer" and kind == "string" and not len(self._known())

    def _misfit(self, given: str) -> str:
        if len(self._known()):
            problem = f"so it has none of the values {self._shown_values():.200} of its Category"
        else:
            problem = f"and its Category was adapted on {self._kind()} values, which hash otherwise"
        return (
            f'Column "{self.name}" is {given}, {problem}. Pass the column and the values in one '
            "type, or adapt on this data."
        )

    def _group(self, survey: Survey) -> tuple[str | None, ...]:
        """The Categories of one group are counted together."""
        return (survey.table, self.name) if self.shared is None else (self.shared,)

    def _options(self) -> tuple[Any, ...]:
        return tuple(self._arguments()[name] for name in _OPTIONS)

    def _value_counts(self, survey: Survey) -> ValueCounts:
        return survey.summary((ValueCounts, self._group(survey)), lambda: ValueCounts(self.name))

    def _ids_to_count(self, survey: Survey) -> tuple[Output, IdCounts] | None:
        """Given values need no data, so a column that does not fit them is passed over."""
        if self._counts is None and self.unknown <= MAX_VALUES:
            # With an unknown id, no value is an error.
            twin = copy.copy(self)
            twin.unknown, twin.length = self.unknown or 1, None
            key = (IdCounts, self._group(survey), self._values, twin.unknown)
            with contextlib.suppress(ValueError):
                output = twin._plan(survey.planner, None)
                return output, survey.summary(key, lambda: IdCounts(twin.size))
        return None

    def _check_agrees(self, first: "Category") -> None:
        for name, own, other in zip(_OPTIONS, self._options(), first._options(), strict=True):
            if own != other:
                raise ValueError(
                    f'Category "{first.name}" and "{self.name}" have shared="{self.shared}", but '
                    f"{name}={other!r:.200} and {name}={own!r:.200}. Give both the same."
                )

    def _survey(self, survey: Survey) -> None:
        if self.shared is not None:
            self._check_agrees(survey.summary((Category, self.shared), lambda: self))
        if self._values is None:
            path, scalar, levels = survey.planner.values_of("Category", self.name)
            counts = self._value_counts(survey)
            stored = KeyType.of(survey.planner.schema, path, scalar.arrow)
            counts.expect(self.name, stored.kind)
            form = _key_form(stored, None)
            tally = Leaf(self.name, path, tf.string, levels, tallies=True, key_form=form)
            survey.feed(Output((tally,)), counts)
            survey.feed(
                Output((Leaf(self.name, path, tf.bool, levels).null_marks(),)), counts.nulls
            )
        elif feed := self._ids_to_count(survey):
            survey.feed(*feed)

    def _adapted(self, survey: Survey) -> "Category":
        values, counts = self._values, self._counts
        if values is None:
            unknown = self.unknown if self.unknown <= MAX_VALUES else None
            rank = functools.partial(
                self._value_counts(survey).ranked, self.min_count, self.max_size, unknown
            )
            key = (CategoryValues, self._group(survey), self._options())
            values, counts = survey.summary(key, lambda: interruptible.call(rank))
        elif feed := self._ids_to_count(survey):
            counts = feed[1].counts[0 if self.unknown else 2 :]
        adapted = Category(**{**self._arguments(), "values": values})
        adapted._counts, adapted._seen, adapted._time = counts, self._seen, self._time
        # Given values need no data, so the column may be missing.
        with contextlib.suppress(ValueError):
            adapted._note_type(survey.planner, is_counted=self._values is None)
        return adapted

    def _note_type(self, planner: Planner, is_counted: bool) -> None:
        path, scalar, _ = planner.values_of("Category", self.name)
        stored = KeyType.of(planner.schema, path, scalar.arrow)
        if self._seen is None and stored.kind and (is_counted or self._takes(stored.kind)):
            stored = stored if len(self._known()) else stored.with_look_at(planner.schema, path)
            self._seen, self._time = stored.kind, stored.time

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        values = self._known()
        table = server.resource(values, lambda: _table_of(values)) if len(values) else None
        is_text = family_of(self._kind() or "string") == "text"

        def encode(raw: RawColumn) -> Any:
            raw = raw.typed(tf.string if is_text else tf.int64, is_list=bool(self.length))
            look_up = functools.partial(_ids, self, table, slot.null_id if slot else None, raw)
            if self.length is None:
                ids = raw.converted(look_up, self.unknown > 0)
                return tf.cast(ids, slot.dtype) if slot else ids
            shaping = Shaping(raw, [self.length], truncates=True)
            raw = shaping.truncated(raw)
            ids = raw.converted(look_up, self.unknown > 0)
            return shaping.shaped(raw, ids, tf.constant(self._pad_id, tf.int64), None)

        return reading(self.name, slot, encode)


def _table_of(values: CategoryValues) -> tf.lookup.StaticHashTable:
    keys = tf.constant(values.texts.to_numpy(zero_copy_only=False), tf.string)
    places = tf.range(len(values), dtype=tf.int64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, places), _MISSING)


def _key_form(stored: KeyType, own: str | None) -> KeyForm | None:
    """For a column that a Category of the kind `own` reads. None if it is read as it is stored."""
    if stored.time:
        return KeyForm(stored.time.tick_nanoseconds)
    if own == "uuid" and stored.kind in ("string", "bytes"):
        return KeyForm(uuids_as_bytes=True)
    if own == "uuid text" and stored.kind == "uuid":
        return KeyForm(uuids_as_text=True)
    return KeyForm() if stored.kind == "float" else None


def _given_time(category: Category, raw: RawColumn) -> TimeType | None:
    if raw.time or category._time is None or not raw.values.dtype.is_integer:
        return raw.time
    if not category._time.tick_nanoseconds:
        raise ValueError(
            f'Column "{category.name}" is {raw.values.dtype.name}, and its Category does not know '
            "the unit. Call columns = tfe.adapt(columns, source), and use what it returns."
        )
    return category._time


def _texts(category: Category, raw: RawColumn, values: tf.Tensor, is_null: tf.Tensor) -> tf.Tensor:
    name, own, dtype = category.name, category._kind(), values.dtype
    if raw.is_all_null:
        return tf.zeros_like(values, tf.string)
    time = _given_time(category, raw)
    if not category._takes(time.kind if time else "string" if dtype == tf.string else "float"):
        raise TypeError(category._misfit(time.kind if time else dtype.name))
    if dtype == tf.string:
        if own == "uuid text":
            return key_texts.uuids_as_text(values)
        return key_texts.uuids_as_bytes(values) if own == "uuid" else values
    if dtype == tf.uint64:
        return tf.strings.as_string(values)
    values = tf.where(is_null, tf.zeros_like(values), values)
    if dtype.is_floating:
        values = key_texts.unrounded(name, values)
        if own in (None, "float"):
            return key_texts.of_floats(values)
    values = exact_cast(name, values, tf.int64)
    return (
        key_texts.of_times(values, time.tick_nanoseconds) if time else tf.strings.as_string(values)
    )


def _ids(
    category: Category,
    table: Any,
    null_id: int | None,
    raw: RawColumn,
    values: tf.Tensor,
    is_null: tf.Tensor,
) -> tf.Tensor:
    texts = _texts(category, raw, values, is_null)
    places = tf.zeros_like(texts, tf.int64) + _MISSING if table is None else table.lookup(texts)
    if category.unknown:
        hashed = 1 + tf.strings.to_hash_bucket_fast(texts, category.unknown)
        ids = tf.where(places == _MISSING, hashed, places + category._first_id)
    else:
        problem = f'Column "{category.name}" is a Category with unknown=0, which has no id for'
        ids = checked(places, ~is_null, f"{problem} a null.") if null_id is None else places
        ids = checked(ids, is_null | (ids != _MISSING), f"{problem} the value", texts)
    return tf.where(is_null, tf.constant(null_id or 0, tf.int64), ids)
