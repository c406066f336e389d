"""Bucket: numbers as the ids of their ranges."""

import dataclasses
import functools
import numbers
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.errors import warn
from tfdata_ext._columns.leaves import Derivation, Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.quantiles import Quantiles
from tfdata_ext._columns.raw_columns import RawColumn, exact_cast
from tfdata_ext._columns.selector import Selector, Slot, check_holds_ids, checked_name, unadapted
from tfdata_ext._columns.selectors.column import Column
from tfdata_ext._columns.serving import Server, Step, reading
from tfdata_ext._columns.survey import Survey
from tfdata_ext._columns.time_type import TimeType


@dataclasses.dataclass(frozen=True)
class _Bucketing(Derivation):
    kind = "bucket"
    boundaries: tuple[float, ...]


def _checked_boundaries(name: str, given: Any) -> list[float]:
    what = f'The boundaries of Bucket "{name}" must'
    # Nanoseconds would pass for integers.
    if hasattr(given, "__array__") and np.asarray(given).dtype.kind in "mM":
        raise TypeError(f"{what} be numbers, in the column's unit, got {given!r:.200}.")
    listed = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if isinstance(listed, str | bytes | Set | Mapping) or not isinstance(listed, Iterable):
        raise TypeError(
            f"{what} be a list of numbers, got {given!r:.200}. To say how many, pass count=."
        )
    listed = list(listed)
    if odd := [own for own in listed if isinstance(own, bool) or not isinstance(own, numbers.Real)]:
        raise TypeError(f"{what} be numbers, got {odd[0]!r:.200}.")
    try:
        values = np.array(listed, np.float64)
    except OverflowError:
        raise ValueError(f"{what} fit float64, got {listed!r:.200}.") from None
    if np.isnan(values).any() or np.any(values[1:] <= values[:-1]):
        raise ValueError(f"{what} rise, with no repeat or NaN, got {listed!r:.200}.")
    return values.tolist()


@dataclasses.dataclass
class Bucket(Selector):
    """A numeric column as `int64` ids: `1 + np.searchsorted(boundaries, x, side="right")`.

    A null or NaN gives 0.

    Args:
        name: The column. Lists give ragged ids.
        boundaries: Rising numbers, each the least of a bucket. None leaves them to `adapt`.
        count: `adapt` makes up to this many buckets, equally full. A value that fills one, as 0
            often does, gets one of its own.

    Example:
        >>> table = pa.table({"age": [17, 18, 70, None]})
        >>> age = tfe.Bucket("age", [18, 65])
        >>> [int(id) for id in tfe.ArrowDataset(table, age)], age.size
        ([1, 2, 3, 0], 4)
    """

    name: str
    boundaries: Sequence[float] | None = None
    _: dataclasses.KW_ONLY
    count: int = 10

    _learned = ("_time",)
    # For a column of times, the unit of the boundaries.
    _time = None  # type: TimeType | None

    def __post_init__(self) -> None:
        self.name = checked_name(self.name)
        self.count = checks.integer(f'The count of Bucket "{self.name}"', self.count)
        if self.boundaries is not None:
            self.boundaries = _checked_boundaries(self.name, self.boundaries)

    @property
    def size(self) -> int:
        """The number of ids, which is an embedding's `input_dim`."""
        return len(self._known(None)) + 2

    def _known(self, time: TimeType | None) -> np.ndarray:
        """The boundaries, in the unit of `time`."""
        if self.boundaries is None:
            raise unadapted(self, "boundaries")
        boundaries = np.array(self.boundaries, np.float64)
        if time is None or self._time is None:
            return boundaries
        own, wanted = self._time.tick_nanoseconds, time.tick_nanoseconds
        return boundaries * (own // wanted) if own > wanted else boundaries / (wanted // own)

    def _check_stacked(self, dtype: tf.DType) -> None:
        if self.boundaries is not None:
            check_holds_ids(f'Bucket "{self.name}"', self.size, dtype)

    def _numbers(self, planner: Planner) -> tuple[Leaf, tf.DType, TimeType | None]:
        """The column as float64 with NaN for null, and the type that it is stored in."""
        path, scalar, levels = planner.values_of("Bucket", self.name)
        if planner.is_stored_text(path, scalar):
            raise ValueError(
                f'Bucket takes numbers, and "{self.name}" is {scalar.arrow}. Pass '
                f'Category("{self.name}") to get ids.'
            )
        leaf = Column(self.name, dtype=tf.float64, fill=np.nan)._leaf(planner, path, scalar, levels)
        return (
            leaf,
            tf.float64 if leaf.parses_partition else scalar.dtype,
            TimeType.of(scalar.arrow),
        )

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        slot = slot or Slot(tf.int64)
        leaf, _, time = self._numbers(planner)
        leaf = dataclasses.replace(
            leaf,
            dtype=slot.dtype,
            fill=None,
            has_own_fill=False,
            derivation=_Bucketing(tuple(self._known(time).tolist())),
            null_is_zero=True,
        )
        return Output((leaf,))

    def _quantiles(self, survey: Survey) -> Quantiles:
        dtype = self._numbers(survey.planner)[1]
        return survey.summary((Bucket, survey.scope, self.name), lambda: Quantiles(dtype))

    def _survey(self, survey: Survey) -> None:
        if self.boundaries is None:
            leaf, dtype, _ = self._numbers(survey.planner)
            # A float32 loses nothing as it is, and is read faster.
            leaf = (
                dataclasses.replace(leaf, dtype=dtype, fill=None) if dtype == tf.float32 else leaf
            )
            survey.feed(Output((leaf,)), self._quantiles(survey))

    def _adapted(self, survey: Survey) -> "Bucket":
        boundaries = self.boundaries
        if boundaries is None and (quantiles := self._quantiles(survey)).is_empty():
            warn(f'Column "{self.name}" has no value, so its Bucket gets no boundary.')
            boundaries = []
        elif boundaries is None:
            boundaries = quantiles.boundaries(self.count)
        adapted = dataclasses.replace(self, boundaries=boundaries)
        adapted._time = self._time or self._numbers(survey.planner)[2]
        return adapted

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        self._known(None)
        own = slot or Slot(tf.int64)

        def ids(time: TimeType | None, values: tf.Tensor, is_null: tf.Tensor) -> tf.Tensor:
            flat = tf.reshape(exact_cast(self.name, values, tf.float64), [-1])
            # Infinity is put first, since TensorFlow cannot search an empty list.
            boundaries = tf.constant(np.append(-np.inf, self._known(time)))
            found = tf.searchsorted(boundaries, flat, side="right", out_type=tf.int64)
            found = tf.ensure_shape(tf.reshape(found, tf.shape(values)), values.shape)
            return tf.cast(
                tf.where(is_null, tf.constant(own.null_id or 0, tf.int64), found), own.dtype
            )

        def encode(raw: RawColumn) -> Any:
            return raw.converted(functools.partial(ids, raw.time), takes_nulls=True)

        return reading(self.name, slot, encode)
