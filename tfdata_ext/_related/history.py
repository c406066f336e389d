"""History: the columns of the last rows that came before this one with its key."""

import dataclasses
from typing import Any

import pyarrow.compute as pc
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selector import Slot, checked_name, only_beside_stack
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import selectors_in
from tfdata_ext._columns.survey import Survey
from tfdata_ext._related.age import Age
from tfdata_ext._related.event_survey import survey_of_events
from tfdata_ext._related.matching import Names, checked_names, pairs_of
from tfdata_ext._related.related import _Related, checked_table
from tfdata_ext._related.served_history import serve_history
from tfdata_ext._tables.named_tables import SideRows, Tables, is_same_filter

MAX_SIZE = 1_000_000


@dataclasses.dataclass
class _Filter:
    """An Expression's `==` makes another Expression."""

    expression: Any

    def __eq__(self, other: Any) -> bool:
        return is_same_filter(self.expression, other.expression)


class History(_Related):
    """Columns from the last `size` rows that have this row's key and a strictly earlier time.

    Each tensor gains an axis of `size`: oldest first, ties in stored order, and padded at the end
    with 0 (-1 for a `Category` with `unknown=0`). Memory does not grow with `size`.

    Args:
        columns: Any structure of selectors of the events, with `Lookup`, `Age()`, and `Observed()`
            as the mask.
        size: The most events.
        by: The key: a name, a list of names, or a dict from this table's names to the events'.
        time: A name, or such a dict. A row with a null key or time has no history, and is in none.
        table: A name in `tables`. None is the whole source, before the dataset's own `filter`,
            `subset` and `shard`.
        filter: A `pyarrow.compute.Expression` that events must meet.
        max_age: How old an event may be: a `timedelta`, or a number for numeric times.
        name: Its key in the request to an `Encoder`.

    Example:
        >>> events = {"user": [7, 7, 7, 7], "at": [1, 2, 2, 3], "item": [10, 11, 12, 13]}
        >>> past = tfe.History("item", 2, by="user", time="at")
        >>> [own.numpy().tolist() for own in tfe.ArrowDataset(events, past)]
        [[0, 0], [10, 0], [10, 0], [11, 12]]
    """

    _is_history = True
    _has_met_times = False

    def __init__(
        self,
        columns: Any,
        size: int,
        *,
        by: Names,
        time: Any,
        table: str | None = None,
        filter: Any = None,
        max_age: Any = None,
        name: str = "history",
    ) -> None:
        super().__init__(columns, checked_names("time", time, takes_several=False), max_age)
        self.size = checks.integer("size", size)
        self.by = checked_names("by", by, takes_several=True)
        self.table = None if table is None else checked_table(table)
        self.filter = filter
        self.name = checked_name(name)
        if not isinstance(filter, pc.Expression | None):
            raise TypeError(f"filter must be a pyarrow.compute.Expression, got {filter!r:.200}.")
        if self.size > MAX_SIZE:
            raise ValueError(f"size must be at most {MAX_SIZE:,}, got {size:,}.")

    @property
    def _key_names(self) -> Names:
        return self.by

    def _arguments(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if not name.startswith("_")}

    def _compared(self) -> dict[str, Any]:
        return self._saved() | {"filter": _Filter(self.filter)}

    def _events(self) -> tuple[Any, ...]:
        """Equal for histories of the same events."""
        return self.table, pairs_of(self.by), pairs_of(self.time), _Filter(self.filter)

    def _check_stacked(self, dtype: tf.DType) -> None:
        raise only_beside_stack(self)

    def _side(self, tables: Tables | None) -> SideRows:
        return (tables or Tables(None)).side(self._reader, self.table, self.filter)

    def _plan(self, planner: Planner, slot: Slot | None) -> Any:
        if planner.axis.is_windows:
            raise ValueError(
                f"A {self._reader} cannot stand in a TimeseriesDataset, whose windows are "
                "histories. Select its columns as they are, or read them with ArrowDataset."
            )
        planned = super()._plan(planner, slot)
        # An Encoder must not take the ticks of such times for plain numbers.
        self._has_met_times |= bool(self._seen_times(planner, [pairs_of(self.time)[0][0]]))
        return planned

    def _of_events(self, survey: Survey) -> Survey:
        relation = self._relation(survey.planner)
        if self.table is None:
            return survey
        return survey_of_events(survey, relation, self._side_planner(survey.planner, relation.side))

    def _survey(self, survey: Survey) -> None:
        self._of_events(survey).note(self.columns)

    def _adapted(self, survey: Survey) -> "History":
        adapted = self._map(self._of_events(survey).adapted)
        ((own, other),) = pairs_of(self.time)
        events = self._of_events(survey).planner
        adapted._time_types = self._time_types or self._seen_times(survey.planner, [own]) | {
            f"{self.name}.{name}": seen for name, seen in self._seen_times(events, [other]).items()
        }
        return adapted

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        needs_ages = any(isinstance(own, Age) for own in selectors_in(self.columns))
        return serve_history(self, server, needs_ages)
