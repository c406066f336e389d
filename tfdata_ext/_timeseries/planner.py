"""Turns the selectors of a time series into cuts: which steps of which column make each tensor."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.errors import warn
from tfdata_ext._columns.leaves import Leaf, Output, all_leaves, zero_of
from tfdata_ext._columns.planner import Axis, Planner, flat_outputs
from tfdata_ext._columns.schema import Schema
from tfdata_ext._columns.selectors.scale import PerWindowLeaf
from tfdata_ext._tables.named_tables import Tables


@dataclasses.dataclass(frozen=True)
class Steps:
    """Steps of `stride` rows from a window's start. Without a count: one, and no time axis."""

    first: int
    count: int | None

    @property
    def last(self) -> int:
        return self.first + (self.count or 1) - 1


def is_stored(leaf: Leaf) -> bool:
    return bool(leaf.path) and not isinstance(leaf, PerWindowLeaf)


@dataclasses.dataclass(frozen=True)
class LoadedColumn:
    """One tensor `[rows, ...]` that the kernel cuts from."""

    output: Output
    # Whether a row that `freq` adds repeats the last stored one.
    repeats: bool = False
    # Whether it holds the values of a PerWindowLeaf, and their logarithm at that.
    is_unscaled: bool = False
    log: bool = False

    @classmethod
    def of_unscaled(cls, leaf: PerWindowLeaf, repeats: bool = False) -> "LoadedColumn":
        return cls(Output((leaf.unscaled,)), repeats, is_unscaled=True, log=leaf.log)


@dataclasses.dataclass(frozen=True)
class Cut:
    """One tensor of an element."""

    column: LoadedColumn
    steps: Steps
    is_future: bool = False

    def spec(self, batch_shape: list[int | None]) -> tf.TensorSpec:
        row = self.column.output.spec([])
        if not isinstance(row, tf.TensorSpec) or not row.shape.is_fully_defined():
            leaf = self.column.output.leaves[0]
            fixed = "Category({}, length=...)" if leaf.coding else "Column({}, shape=[...])"
            name = f'"{leaf.label}"'
            raise ValueError(
                f"A time series needs dense columns, and {name} holds lists of any length. "
                f"Pass {fixed.format(name)}."
            )
        time_axis = [] if self.steps.count is None else [self.steps.count]
        return tf.TensorSpec([*batch_shape, *time_axis, *row.shape], row.dtype)

    def scaled_places(self) -> dict[int, LoadedColumn]:
        """The places in a row that are scaled per window, and where their values come from."""
        return {
            place: LoadedColumn.of_unscaled(leaf, self.column.repeats)
            for place, leaf in enumerate(self.column.output.leaves)
            if isinstance(leaf, PerWindowLeaf)
        }

    def columns(self) -> list[LoadedColumn]:
        return [self.column, *self.scaled_places().values()]


def stored_leaves(cuts: list[Cut]) -> list[Leaf]:
    """The leaves that give these cuts values of the table's columns."""
    leaves = all_leaves([column.output for cut in cuts for column in cut.columns()])
    return [leaf for leaf in leaves if is_stored(leaf) and not leaf.marks_nulls]


def _with_null_id(leaf: Leaf) -> Leaf:
    """The id of null as its fill, so that `skip_nulls` keeps the row."""
    return dataclasses.replace(leaf, fill=zero_of(leaf.dtype)) if leaf.has_null_id else leaf


class Plan:
    """The cuts of an element.

    Attributes:
        structure: `inputs`, or `(inputs, labels)`.
        moments: By name, the column that gives each window's center and scale.
    """

    def __init__(
        self,
        schema: Schema,
        inputs: Any,
        labels: Any,
        *,
        window: Steps,
        label: Steps,
        time: str | None,
        has_freq: bool,
        fill_nulls: Any,
        tables: Tables,
    ) -> None:
        self.window, self.label = window, label

        def cuts(columns: Any, steps: Steps, places: frozenset[str]) -> Any:
            def as_cut(planned: Output) -> Cut:
                output = dataclasses.replace(planned, place=None)
                output = output.map_leaves(_with_null_id) if fill_nulls else output
                if planned.place == "Static":
                    return Cut(LoadedColumn(output, repeats=has_freq), Steps(window.last, None))
                is_future = planned.place == "Future"
                return Cut(LoadedColumn(output), label if is_future else steps, is_future)

            planner = Planner(schema, fill_nulls, axis=Axis(places, True, time), tables=tables)
            return tf_private.nest.map_structure(as_cut, planner.plan(columns))

        self.inputs = cuts(inputs, window, frozenset(["Static", "Future"]))
        self.has_labels = labels is not None
        planned_labels = cuts(labels, label, frozenset()) if self.has_labels else ()
        self.structure = (self.inputs, planned_labels) if self.has_labels else self.inputs
        self.cuts: list[Cut] = flat_outputs(self.structure)
        self.label_cuts: list[Cut] = tf_private.nest.flatten(planned_labels)
        self.future_cuts = [cut for cut in self.cuts if cut.is_future]
        for cut in self.cuts:
            cut.spec([])  # Refuses lists before anything is loaded.
        future, known = (
            {(leaf.label, getattr(leaf, "route", ())) for leaf in stored_leaves(cuts)}
            for cuts in (self.future_cuts, self.label_cuts)
        )
        if leaked := sorted(label for label, _ in future & known):
            warn(f"Future gives the model its labels {leaked} as inputs.")
        self.moments = self._moment_columns()

    def _moment_columns(self) -> dict[str, LoadedColumn]:
        moments: dict[str, LoadedColumn] = {}
        # Fills may differ, and those of the window's own steps count.
        for cut in sorted(self.cuts, key=lambda cut: cut.steps is not self.window):
            for column in cut.scaled_places().values():
                name = column.output.leaves[0].label
                first = moments.setdefault(name, dataclasses.replace(column, repeats=False))
                if first.log != column.log:
                    raise ValueError(
                        f'"{name}" is scaled per window both with and without log=True, but has '
                        "one center and scale. Pass the same Scale in each place."
                    )
        return moments

    def columns_of(self, cuts: list[Cut]) -> list[LoadedColumn]:
        """What has to be loaded for these cuts, each once."""
        own = (column for cut in cuts for column in cut.columns())
        return list(dict.fromkeys([*own, *self.moments.values()]))
