"""Scale: numbers around 0."""

import dataclasses
import functools
import numbers
import sys
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.leaves import Leaf, Output, Scaling
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import exact_cast
from tfdata_ext._columns.selector import (
    Selector,
    Slot,
    check_holds_fractions,
    checked_name,
    not_served,
    unadapted,
)
from tfdata_ext._columns.selectors.column import Column
from tfdata_ext._columns.serving import Server, Step, constant, reading
from tfdata_ext._columns.statistics import Moments
from tfdata_ext._columns.survey import Survey


def _optional_finite(name: str, value: Any) -> float | None:
    if value is None:
        return None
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

    Fills apply first, and a null or NaN that remains gives 0.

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
    center: float | None = None
    scale: float | None = None
    _: dataclasses.KW_ONLY
    log: bool = False
    per_window: bool = False

    def __post_init__(self) -> None:
        self.name = checked_name(self.name)
        self.center = _optional_finite("center", self.center)
        self.scale = _optional_finite("scale", self.scale)
        self.log = checks.flag("log", self.log)
        self.per_window = checks.flag("per_window", self.per_window)
        if self.scale is not None and self.scale <= 0:
            raise ValueError(f"scale must be above 0, got {self.scale}.")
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

    def _known(self) -> tuple[float, float]:
        if self.center is None or self.scale is None:
            missing = [name for name in ("center", "scale") if getattr(self, name) is None]
            raise unadapted(self, " and ".join(missing))
        return self.center, self.scale

    def _filled_column(self) -> str:
        return self.name

    def _check_stacked(self, dtype: tf.DType) -> None:
        check_holds_fractions(self, dtype)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        slot = slot or Slot(tf.float32)
        if self.per_window:
            return Output((self._per_window_leaf(planner, slot),))
        leaf = self._unscaled_leaf(planner, slot.fill)
        scaling = Scaling(*self._known(), self.log)
        fill = None
        if leaf.fill is not None and not np.isnan(raw := np.frombuffer(leaf.fill)).any():
            fill = scaling.apply(raw).astype(slot.dtype.as_numpy_dtype).tobytes()
        return Output((dataclasses.replace(leaf, dtype=slot.dtype, fill=fill, scaling=scaling),))

    def _unscaled_leaf(self, planner: Planner, fill: Any) -> Leaf:
        """The column as float64, with its fill."""
        path, scalar, levels = planner.values_of("Scale", self.name)
        if planner.is_stored_text(path, scalar):
            raise ValueError(
                f'Scale takes numbers, and "{self.name}" is {scalar.arrow}. Pass '
                f'Category("{self.name}") to get ids.'
            )
        return Column(self.name, dtype=tf.float64, fill=fill)._leaf(planner, path, scalar, levels)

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
        key = (Scale, survey.scope, self.name, self.log)
        return survey.summary(key, lambda: Moments(self.name))

    def _survey(self, survey: Survey) -> None:
        if (moments := self._moments(survey)) is not None:
            leaf, nan = self._unscaled_leaf(survey.planner, None), np.float64("nan").tobytes()
            leaf = dataclasses.replace(leaf, fill=nan, scaling=Scaling(0.0, 1.0, self.log))
            survey.feed(Output((leaf,)), moments)

    def _adapted(self, survey: Survey) -> "Scale":
        if (moments := self._moments(survey)) is None:
            return dataclasses.replace(self)
        mean, deviation = moments.center_and_scale()
        center = mean if self.center is None else self.center
        return dataclasses.replace(self, center=center, scale=self.scale or deviation)

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        if self.per_window:
            raise not_served(self)
        self._known()
        own = slot or Slot(tf.float32)
        fill = 0 if own.fill is None and server.fill_nulls else own.fill
        convert = functools.partial(_scaled, self, fill, own.dtype)
        return reading(self.name, slot, lambda raw: raw.converted(convert, takes_nulls=True))


def _scaled(scale: Scale, fill: Any, dtype: tf.DType, values: tf.Tensor, is_null: tf.Tensor) -> Any:
    center, deviation = (tf.constant(own, tf.float64) for own in scale._known())
    null = constant(f'The fill of "{scale.name}"', np.nan if fill is None else fill, tf.float64)
    raw = tf.where(is_null, null, exact_cast(scale.name, values, tf.float64))
    if scale.log:
        raw = tf.sign(raw) * tf.math.log1p(tf.abs(raw))
    return tf.cast(
        tf.where(tf.math.is_nan(raw), tf.zeros_like(raw), (raw - center) / deviation), dtype
    )
