"""Turns a user's selectors into stock ops. Each selector serves itself."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.eager import eagerly
from tfdata_ext._columns.raw_columns import RawColumn
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Slot
from tfdata_ext._columns.structure import as_element

Step = Callable[[Request], Any]


@dataclasses.dataclass(frozen=True)
class Server:
    """What selectors are served with. They check what they can here, before any request.

    Attributes:
        tables: The other tables that selectors may name.
        resources: What a SavedModel has to track.
    """

    fill_nulls: bool = False
    tables: Any = None
    resources: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    def serve(self, columns: Any) -> Step:
        steps: list[Step] = []
        as_element(lambda selector: steps.append(selector._serve(self, None)), columns)

        def serve_all(request: Request) -> Any:
            waiting = iter(steps)
            return as_element(lambda _: next(waiting)(request), columns)

        return serve_all

    def resource(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """The one for this key, such as a hash table."""
        if key not in self.resources:
            with eagerly():
                self.resources[key] = make()
        return self.resources[key]


def reading(name: str, slot: Slot | None, encode: Callable[[RawColumn], Any]) -> Step:
    """The step of a selector that gives a number for each value of one column."""

    def step(request: Request) -> Any:
        raw = request.raw(name)
        if slot and raw.is_ragged:
            raise ValueError(f'Stack takes columns of single numbers, and "{name}" is ragged.')
        return encode(raw)

    return step


def constant(what: str, value: Any, dtype: tf.DType) -> tf.Tensor | None:
    """A fill or pad value."""
    advice = "Pass another value or dtype, and a time as its number."
    return None if value is None else tf.constant(checks.filler(what, value, dtype, advice), dtype)
