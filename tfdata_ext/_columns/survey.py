"""What selectors ask `adapt` to read, and where they find it afterwards."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from tfdata_ext._columns.leaves import Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.structure import map_selectors

_Kept = TypeVar("_Kept")


class Summary(Protocol):
    def add(self, batch: Any) -> None:
        """Takes the batches in order, on one thread at a time."""


@dataclasses.dataclass
class Pass:
    """One reading of rows. `choose` makes their table and Rows of those that `adapt` was given."""

    choose: Callable[[Any, Any], tuple[Any, Any]] = lambda table, rows: (table, rows)
    feeds: dict[Hashable, tuple[Output, Summary]] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Survey:
    """A selector that holds others over another table gives them a `dataclasses.replace` of it.

    Attributes:
        table: The name of the planner's table, or None for the source.
        scope: How that table's rows are reached. Selectors with one scope see the same values.
        wrap: Makes an output over that table into one over the rows that are read.
    """

    planner: Planner
    table: str | None = None
    scope: tuple[Hashable, ...] = ()
    wrap: Callable[[Output], Output] = lambda output: output
    passes: list[Pass] = dataclasses.field(default_factory=lambda: [Pass()])
    _pass: int = 0
    _summaries: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    def note(self, columns: Any) -> Any:
        """Lets each selector ask for what it lacks."""
        map_selectors(lambda selector: selector._survey(self), columns)
        return columns

    def adapted(self, columns: Any) -> Any:
        return map_selectors(lambda selector: selector._adapted(self), columns)

    def summary(self, key: Hashable, make: Callable[[], _Kept]) -> _Kept:
        """The one for this key, in any scope."""
        if key not in self._summaries:
            self._summaries[key] = make()
        return self._summaries[key]

    def feed(self, output: Output, summary: Summary) -> None:
        """Has each batch of `output` added once, however many selectors ask."""
        key = (self.scope, output, id(summary))
        self.passes[self._pass].feeds.setdefault(key, (self.wrap(output), summary))

    def in_pass(self, choose: Callable[[Any, Any], tuple[Any, Any]]) -> "Survey":
        """A survey of other rows, which are read after those that `adapt` was given."""
        self.passes.append(Pass(choose))
        return dataclasses.replace(self, wrap=lambda output: output, _pass=len(self.passes) - 1)
