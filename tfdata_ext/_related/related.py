"""What Lookup and History share."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from tfdata_ext._base import tf_private
from tfdata_ext._columns.planner import Axis, Conventions, Planner
from tfdata_ext._columns.selector import Selector, Slot
from tfdata_ext._columns.structure import as_selector, copied, selectors_in
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._related.matching import (
    Names,
    checked_max_age,
    checked_names,
    pairs_of,
    relation_of,
)
from tfdata_ext._tables.named_tables import SideRows, Tables
from tfdata_ext._tables.relations import Relation


@dataclasses.dataclass(frozen=True)
class SideAxis(Axis):
    """Of the columns that a Lookup or a History holds. `table` is for messages."""

    table: str = ""
    is_history: bool = False


def checked_table(table: Any) -> str:
    if not isinstance(table, str):
        raise TypeError(
            f"table must be a name, got a {type(table).__name__}. Give the dataset the table "
            'itself, as tables={"name": source}.'
        )
    return table


class _Related(Selector):
    """Holds selectors of another table's rows.

    Attributes:
        _time_types: By their names in a request, the units that `adapt` saw of keys and times.
            None if it has not run.
    """

    _learned = ("_time_types",)
    _holds_other_rows = True
    _is_history = False
    table: str | None

    def __init__(self, columns: Any, time: Any, max_age: Any) -> None:
        self.columns = copied(columns)
        self.time = None if time is None else checked_names("time", time, takes_several=False)
        self.max_age = checked_max_age(max_age)
        self._time_types: dict[str, TimeType] | None = None
        if any(own._is_history for own in selectors_in(columns) if isinstance(own, _Related)):
            raise ValueError(
                f"A History cannot stand in a {type(self).__name__}. Select it beside that, and "
                "name its events by table=."
            )

    @property
    def _key_names(self) -> Names:
        raise NotImplementedError

    @property
    def _reader(self) -> str:
        """Such as 'Lookup on "item"'."""
        names = ", ".join(f'"{own}"' for own, _ in pairs_of(self._key_names))
        return f"History by {names}" if self._is_history else f"Lookup on {names}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Related):
            return NotImplemented
        return self._compared() == other._compared()

    def _compared(self) -> dict[str, Any]:
        return self._saved()

    def __repr__(self) -> str:
        given = (f"{name}={own!r}" for name, own in self._arguments().items() if own is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _map(self, function: Callable[[Any], Any]) -> Any:
        mapped = copy.copy(self)
        mapped.columns = function(self.columns)
        return mapped

    def _side(self, tables: Tables | None) -> SideRows:
        return (tables or Tables(None)).side(self._reader, self.table)

    def _relation(self, planner: Planner) -> Relation:
        return relation_of(
            self._reader,
            planner,
            self._side(planner.tables),
            key=self._key_names,
            time=self.time,
            max_age=self.max_age,
            size=getattr(self, "size", None),
        )

    def _side_planner(self, planner: Planner, side: SideRows) -> Planner:
        return dataclasses.replace(
            planner,
            schema=side.table.schema,
            conventions=planner.conventions if side.name is None else Conventions(),
            axis=SideAxis(table=str(side), is_history=self._is_history),
        )

    def _plan(self, planner: Planner, slot: Slot | None) -> Any:
        relation = self._relation(planner)
        inner = self._side_planner(planner, relation.side)
        if slot is None:
            return tf_private.nest.map_structure(relation.of, inner.plan(self.columns))
        if relation.sizes:
            raise ValueError(
                f"Stack takes one number a row, and the {self._reader} gives one for each item of "
                "a list. Select it beside the Stack, in a dict or a tuple."
            )
        return relation.of(as_selector(self.columns)._plan(inner, slot))

    def _seen_times(self, planner: Planner, names: list[str]) -> dict[str, TimeType]:
        types = (TimeType.of(planner.values_of(self._reader, own)[1].arrow) for own in names)
        return {name: own for name, own in zip(names, types, strict=True) if own}
