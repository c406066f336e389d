"""Scale: numbers around 0."""

import contextlib
import copy
import dataclasses
import functools
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.leaves import Leaf, Output, Scaling
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn, checked, exact_cast
from tfdata_ext._columns.selector import (
    Selector,
    Slot,
    check_holds_fractions,
    checked_name,
    not_served,
    not_stackable,
    unadapted,
)
from tfdata_ext._columns.selectors.column import TIME_TYPES, Column
from tfdata_ext._columns.serving import Server, Step, constant, reading
from tfdata_ext._columns.shaping import Shaping
from tfdata_ext._columns.statistics import Moments
from tfdata_ext._columns.survey import Survey
from tfdata_ext._columns.time_type import TimeType


def _checked_statistic(name: str, given: Any) -> float | list[float] | None:
    if given is None:
        return None
    given = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if isinstance(given, list | tuple) and given:
        return [_finite(name, own) for own in given]
    return _finite(name, given)


def _finite(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r:.200}.")
    if not abs(value if isinstance(value, int) else float(value)) <= sys.float_info.max:
        raise ValueError(f"{name} must be finite, got {value!r:.200}.")
    return float(value)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PerWindowLeaf(Leaf):
    """A place that the kernel of a time series writes from `unscaled`."""

    unscaled: Leaf
    log: bool


@dataclasses.dataclass
class Scale(Selector):
    """A numeric column as `(x - center) / scale`: `float32`, computed in `float64`.

    Fills apply first, and a null or NaN that remains gives 0. For an array in each row, `center`
    and `scale` may be lists, with a number for each position of its last axis.

    Args:
        name: The column.
        center: None leaves it to `adapt`, which takes the mean.
        scale: None leaves it to `adapt`, which takes the standard deviation.
        log: First replaces x by `sign(x) * log1p(abs(x))`, for a column with a long tail.
        per_window: In a time series: takes both from each window's own input rows.

    Example:
        >>> table = pa.table({"age": [30, 50, None]})
        >>> [float(age) for age in tfe.ArrowDataset(table, tfe.Scale("age", 40, 10))]
        [-1.0, 1.0, 0.0]
    """

    name: str
    center: float | Sequence[float] | None = None
    scale: float | Sequence[float] | None = None
    _: dataclasses.KW_ONLY
    log: bool = False
    per_window: bool = False

    _learned = ("_time",)
    # For a column of times, the unit of the statistics.
    _time = None  # type: TimeType | None

    def __post_init__(self) -> None:
        self.name = checked_name(self.name)
        self.center = _checked_statistic("center", self.center)
        self.scale = _checked_statistic("scale", self.scale)
        self.log = checks.flag("log", self.log)
        self.per_window = checks.flag("per_window", self.per_window)
        if self.scale is not None and np.min(self.scale) <= 0:
            raise ValueError(f"scale must be above 0, got {np.min(self.scale)}.")
        if len(sizes := self._sizes()) > 1:
            raise ValueError(f"center and scale must have one length, got {sorted(sizes)}.")
        if self.per_window and (self.center, self.scale) != (None, None):
            raise ValueError(
                f'Scale "{self.name}" has per_window=True, so each window has its own center and '
                f"scale. Leave out center={self.center} and scale={self.scale}."
            )

    def invert(self, values: Any) -> np.ndarray:
        """Takes scaled values, such as predictions, back to the column's units.

        Example:
            >>> tfe.Scale("age", 40, 10).invert([-1, 0.5]).tolist()
            [30.0, 45.0]
        """
        if self.per_window:
            raise ValueError(
                f'Scale "{self.name}" has per_window=True. Take each window\'s pair from keys(): '
                f'"{self.name}_center" and "{self.name}_scale".'
            )
        center, scale = self._known()
        raw = np.asarray(values, np.float64) * scale + center
        return np.sign(raw) * np.expm1(np.abs(raw)) if self.log else raw

    def _sizes(self) -> set[int]:
        return {len(own) for own in (self.center, self.scale) if isinstance(own, list)}

    def _width(self) -> int | None:
        """None unless it has a number for each position."""
        return max(self._sizes(), default=None)

    def _unit_of(self, time: TimeType | None) -> tuple[int, int]:
        return self._time.unit_of(self.name, time) if self._time else (1, 1)

    def _known(self) -> tuple[Any, Any]:
        if self.center is None or self.scale is None:
            missing = [name for name in ("center", "scale") if getattr(self, name) is None]
            raise unadapted(self, " and ".join(missing))
        return self.center, self.scale

    def _filled_column(self) -> str:
        return self.name

    def _check_stacked(self, dtype: tf.DType) -> None:
        if self._width():
            raise not_stackable(self.name)
        check_holds_fractions(self, dtype)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        slot = slot or Slot(tf.float32)
        if self.per_window:
            return Output((self._per_window_leaf(planner, slot),))
        leaf, (center, scale) = self._unscaled_leaf(planner, slot.fill), self._known()
        multiplier, divisor = unit = self._unit_of(self._stored_time(planner))
        raw = np.nan if leaf.fill is None else np.frombuffer(leaf.fill)[0]
        # A fill that is a number counts in the unit of the statistics.
        raw = raw * multiplier / divisor if isinstance(slot.fill, TIME_TYPES) else raw
        scaling = Scaling(center, scale, self.log, unit)
        null = np.zeros(1) if np.isnan(raw) else scaling.apply([raw])
        if self._width():
            positions = np.stack(np.broadcast_arrays(center, scale, null), axis=1).tolist()
            scaling = Scaling(0.0, 1.0, self.log, unit, tuple(map(tuple, positions)))
        fill = None if np.isnan(raw) else null[:1].astype(slot.dtype.as_numpy_dtype).tobytes()
        return Output((dataclasses.replace(leaf, dtype=slot.dtype, fill=fill, scaling=scaling),))

    def _stored_time(self, planner: Planner) -> TimeType | None:
        return TimeType.of(planner.values_of("Scale", self.name)[1].arrow)

    def _unscaled_leaf(self, planner: Planner, fill: Any) -> Leaf:
        """The column as float64, with its fill."""
        path, scalar, levels = planner.values_of("Scale", self.name)
        if planner.is_stored_text(path, scalar):
            raise ValueError(
                f'Scale takes numbers, and "{self.name}" is {scalar.arrow}. Pass '
                f'Category("{self.name}") to get ids.'
            )
        leaf = Column(self.name, dtype=tf.float64, fill=fill)._leaf(planner, path, scalar, levels)
        if (width := self._width()) is None:
            return leaf
        if not levels or levels[-1].shape[-1] not in (None, width):
            raise self._misfit([size for level in levels for size in level.shape])
        # Delta and Spark store an array as a list of any length.
        last = dataclasses.replace(levels[-1], size=levels[-1].size or width)
        return dataclasses.replace(leaf, levels=(*levels[:-1], last))

    def _misfit(self, shape: Any) -> ValueError:
        return ValueError(
            f'Scale "{self.name}" has statistics for {self._width()} positions, and its rows have '
            f"the shape {shape}. Pass arrays of that size, or adapt on this data."
        )

    def _per_window_leaf(self, planner: Planner, slot: Slot) -> Leaf:
        if not planner.axis.is_windows:
            raise ValueError(
                f'Scale("{self.name}", per_window=True) belongs in a TimeseriesDataset. Leave it '
                "out here."
            )
        leaf = self._unscaled_leaf(planner, slot.fill)
        if leaf.levels:
            raise ValueError(
                f'per_window=True takes one number a row, and "{self.name}" holds lists. Store '
                "each number as a column, and Stack them."
            )
        return PerWindowLeaf(leaf.label, leaf.path, slot.dtype, unscaled=leaf, log=self.log)

    def _moments(self, survey: Survey) -> Moments | None:
        """None if it lacks nothing."""
        if self.per_window or None not in (self.center, self.scale):
            return None
        levels = self._unscaled_leaf(survey.planner, None).levels
        width = (levels[-1].shape[-1] if levels else None) or 1
        key = (Scale, survey.scope, self.name, self.log, width, self._time)
        return survey.summary(key, lambda: Moments(self.name, width, self.log))

    def _survey(self, survey: Survey) -> None:
        if (moments := self._moments(survey)) is not None:
            leaf, nan = self._unscaled_leaf(survey.planner, None), np.float64("nan").tobytes()
            unit = self._unit_of(self._stored_time(survey.planner))
            scaling = None if unit == (1, 1) else Scaling(0.0, 1.0, False, unit)
            survey.feed(Output((dataclasses.replace(leaf, fill=nan, scaling=scaling),)), moments)

    def _adapted(self, survey: Survey) -> "Scale":
        adapted = copy.copy(self)
        # Given statistics need no data, so the column may be missing.
        with contextlib.suppress(ValueError):
            adapted._time = self._time or self._stored_time(survey.planner)
        if (moments := self._moments(survey)) is not None:
            mean, deviation = (own.squeeze().tolist() for own in moments.centers_and_scales())
            adapted.center = mean if self.center is None else self.center
            adapted.scale = self.scale or deviation
        return adapted

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        if self.per_window:
            raise not_served(self)
        self._known()
        own = slot or Slot(tf.float32)
        fill = 0 if own.fill is None and server.fill_nulls else own.fill

        def encode(raw: RawColumn) -> Any:
            convert = functools.partial(self._scaled, self._unit_of(raw.time), fill, own.dtype)
            return self._by_position(raw).converted(convert, takes_nulls=True)

        return reading(self.name, slot, encode)

    def _by_position(self, raw: RawColumn) -> RawColumn:
        """With a last axis that is dense, if each position has its own statistics."""
        if (width := self._width()) is None:
            return raw
        raw = raw.typed(tf.float64, is_list=True)
        shape = raw.values.shape
        if shape.rank is not None and (shape.rank < 2 or shape[-1] not in (None, width)):
            raise self._misfit(shape[1:].as_list())
        if raw.is_ragged and raw.values.flat_values.shape.rank == 1:
            shaping = Shaping(raw, [None] * (shape.rank - 2) + [width], truncates=False)
            values = shaping.shaped(raw, raw.values, None, None)
            is_null = shaping.shaped(raw, raw.is_null, None, tf.constant(True))
            return dataclasses.replace(raw, values=values, is_null=is_null)
        size = tf.shape(getattr(raw.values, "flat_values", raw.values))[-1]
        message = f'Column "{self.name}" has a list that does not fit its size of {width}:'
        return dataclasses.replace(raw, values=checked(raw.values, size == width, message, size))

    def _scaled(
        self, unit: tuple[int, int], fill: Any, dtype: tf.DType, values: Any, is_null: Any
    ) -> tf.Tensor:
        center, deviation = (tf.constant(own, tf.float64) for own in self._known())
        null = constant(f'The fill of "{self.name}"', np.nan if fill is None else fill, tf.float64)
        raw = exact_cast(self.name, values, tf.float64)
        raw = tf.where(is_null, null, raw if unit == (1, 1) else raw * unit[0] / unit[1])
        if self.log:
            raw = tf.sign(raw) * tf.math.log1p(tf.abs(raw))
        scaled = tf.where(tf.math.is_nan(raw), tf.zeros_like(raw), (raw - center) / deviation)
        return tf.cast(scaled, dtype)
