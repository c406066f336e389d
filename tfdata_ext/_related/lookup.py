"""Lookup: the columns of the row that has this row's key."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.selector import Selector, Slot, only_beside_stack
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import as_selector
from tfdata_ext._columns.survey import Survey
from tfdata_ext._related.matching import Names, checked_names, pairs_of
from tfdata_ext._related.related import _Related, checked_table
from tfdata_ext._related.served_lookup import serve_lookup


class Lookup(_Related):
    """Columns from the row of another table that has this row's key.

    With no such row they are null, and `Observed()` among them is false. One that gives one number
    may stand in a `Stack`.

    Args:
        table: A name in the `tables` of the dataset, `adapt` or `Encoder`.
        columns: Any structure of selectors of that table, other Lookups too.
        on: The key: a name, a list of names, or a dict from this table's names to that one's. Of
            a column of lists, each item is looked up.
        time: A name, or such a dict. The match is then the key's latest row at or before this
            row's time. Without it, a key may occur only once.
        max_age: How much earlier that row may be: a `timedelta`, or a number for numeric times.

    Example:
        >>> items = {"item": ["pen", "ink"], "price": [2.0, 5.0]}
        >>> price = tfe.Lookup("items", "price", on="item")
        >>> ds = tfe.ArrowDataset({"item": ["ink", "cap"]}, price, tables={"items": items})
        >>> [float(own) for own in ds]
        [5.0, nan]
    """

    def __init__(
        self, table: str, columns: Any, *, on: Names, time: Any = None, max_age: Any = None
    ) -> None:
        self.table = checked_table(table)
        super().__init__(columns, time, max_age)
        self.on = checked_names("on", on, takes_several=True)
        if max_age is not None and time is None:
            raise ValueError(f"max_age={max_age!r} needs a column of times: pass time=.")

    @property
    def _key_names(self) -> Names:
        return self.on

    def _only_selector(self) -> Selector | None:
        return as_selector(self.columns) if isinstance(self.columns, str | Selector) else None

    def _key(self) -> str | None:
        only = self._only_selector()
        return (only and only._key()) or self.table

    def _filled_column(self) -> str | None:
        only = self._only_selector()
        return only._filled_column() if only else None

    def _check_stacked(self, dtype: tf.DType) -> None:
        if (only := self._only_selector()) is None:
            raise only_beside_stack(self)
        only._check_stacked(dtype)

    def _as_joined(self, survey: Survey) -> Survey:
        relation = self._relation(survey.planner)
        return dataclasses.replace(
            survey,
            planner=self._side_planner(survey.planner, relation.side),
            table=self.table,
            scope=(*survey.scope, relation),
            wrap=lambda output: survey.wrap(relation.of(output)),
        )

    def _survey(self, survey: Survey) -> None:
        self._as_joined(survey).note(self.columns)

    def _adapted(self, survey: Survey) -> "Lookup":
        adapted = self._map(self._as_joined(survey).adapted)
        names = [own for own, _ in pairs_of(self.on) + pairs_of(self.time)]
        adapted._time_types = self._time_types or self._seen_times(survey.planner, names)
        return adapted

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        return serve_lookup(self, server, slot)
