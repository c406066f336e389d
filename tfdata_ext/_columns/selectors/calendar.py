"""Calendar: the hour, the weekday and other fields of a time."""

import dataclasses

import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selector import Selector, Slot, check_holds_fractions, not_served
from tfdata_ext._columns.serving import Server, Step

CALENDAR_FIELDS = (
    "minute",
    "hour",
    "weekday",
    "day",
    "day_of_year",
    "week",
    "month",
    "quarter",
    "year",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalendarLeaf(Leaf):
    """Of a time series' own time, which the rows that `freq` adds have too."""

    field: str
    # "sin" or "cos" for a place in the field's cycle.
    wave: str | None
    tz: str | None


@dataclasses.dataclass
class Calendar(Selector):
    """In a time series: a part of each row's `time`, in its zone, as `int64`.

    Args:
        field: "minute", "hour", "weekday" (Monday is 0), "day", "day_of_year", "week" (ISO),
            "month", "quarter" or "year".
        cyclic: Gives a sine and a cosine, `float32 [..., 2]`, which take two places in a `Stack`.

    Example:
        >>> tfe.Calendar("weekday", cyclic=True)
        Calendar(field='weekday', cyclic=True)
    """

    field: str
    _: dataclasses.KW_ONLY
    cyclic: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.field, str) or self.field not in CALENDAR_FIELDS:
            raise ValueError(f"field must be one of {CALENDAR_FIELDS}, got {self.field!r:.200}.")
        self.cyclic = checks.flag("cyclic", self.cyclic)
        if self.cyclic and self.field == "year":
            raise ValueError('"year" has no cycle. Leave out cyclic=True, or pass "day_of_year".')

    def _key(self) -> str:
        return self.field

    def _check_stacked(self, dtype: tf.DType) -> None:
        if self.cyclic:
            check_holds_fractions(self, dtype)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        label, axis = f'Calendar("{self.field}")', planner.axis
        if not axis.is_windows:
            raise ValueError(f"{label} belongs in a TimeseriesDataset. Leave it out here.")
        if axis.time is None:
            raise ValueError(f"{label} needs a column of times: pass time=.")
        dtype = slot.dtype if slot else tf.float32 if self.cyclic else tf.int64
        waves = ("sin", "cos") if self.cyclic else (None,)
        leaves = (
            CalendarLeaf(label, (), dtype, field=self.field, wave=w, tz=axis.tz) for w in waves
        )
        return Output(tuple(leaves), is_stack=self.cyclic)

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        raise not_served(self)
