"""Stack: numbers side by side."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.leaves import Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selector import (
    Selector,
    Slot,
    checked_dtype,
    checked_name,
    not_stackable,
    only_beside_stack,
)
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import as_selector


@dataclasses.dataclass
class Stack(Selector):
    """Numbers side by side, as one tensor `[..., len(names)]`.

    Args:
        names: In order: names of numeric or boolean columns, or selectors that give one number a
            row, such as `Scale` and `IsNull`. `Category` needs an integer `dtype`.
        dtype: What each is cast to.
        fill: Replaces nulls and NaN: one value, or a dict (or pandas Series) by column. It is for
            names, `Scale`, and a `Column` with no fill of its own.

    Example:
        >>> table = pa.table({"age": [30, None], "member": [True, False]})
        >>> stack = tfe.Stack(["age", tfe.IsNull("age"), "member"], fill=-1)
        >>> next(iter(tfe.ArrowDataset(table, stack, batch_size=2))).numpy().tolist()
        [[30.0, 0.0, 1.0], [-1.0, 1.0, 0.0]]
    """

    names: Iterable[Any]
    _: dataclasses.KW_ONLY
    dtype: Any = tf.float32
    fill: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.names, str | set) or not isinstance(self.names, Iterable):
            raise TypeError(f"Stack takes a list of column names, got {self.names!r}.")
        self.names = [own if isinstance(own, Selector) else checked_name(own) for own in self.names]
        members = list(map(as_selector, self.names))
        if hasattr(self.fill, "keys"):
            self.fill = dict(self.fill)
            names = [name for own in members if (name := own._filled_column()) is not None]
            if unknown := [name for name in self.fill if name not in names]:
                raise ValueError(
                    f"fill names {unknown}, which the Stack of {names} lacks. Leave them out."
                )
        self.dtype = checked_dtype(self.dtype)
        if not self.names:
            raise ValueError("Stack needs at least one column, got [].")
        if self.dtype == tf.string:
            raise ValueError("Stack holds numbers or booleans, got dtype=tf.string.")
        for member in members:
            member._check_stacked(self.dtype)

    def _check_stacked(self, dtype: tf.DType) -> None:
        raise only_beside_stack(self)

    def _map(self, function: Callable[[Any], Any]) -> "Stack":
        return Stack(list(map(function, self.names)), dtype=self.dtype, fill=self.fill)

    def _slots(self) -> list[tuple[Selector, Slot]]:
        def fill_of(member: Selector) -> Any:
            is_by_column = isinstance(self.fill, dict)
            return self.fill.get(member._filled_column()) if is_by_column else self.fill

        return [(own, Slot(self.dtype, fill_of(own))) for own in map(as_selector, self.names)]

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        leaves = [leaf for own, slot in self._slots() for leaf in own._plan(planner, slot).leaves]
        if listed := [leaf.label for leaf in leaves if leaf.levels]:
            raise not_stackable(listed[0])
        return Output(tuple(leaves), is_stack=True)

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        steps = [own._serve(server, slot) for own, slot in self._slots()]
        return lambda request: tf.stack(tf.nest.flatten([step(request) for step in steps]), -1)
