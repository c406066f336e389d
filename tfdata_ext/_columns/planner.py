"""Turns a user's selectors into a structure of outputs. Each selector plans itself."""

import dataclasses
from collections.abc import Set
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._columns.arrow_types import Level, ListOf, Scalar, StructOf
from tfdata_ext._columns.schema import ColumnPath, Schema, check_readable
from tfdata_ext._columns.structure import as_element


def flat_outputs(structure: Any) -> list[Any]:
    outputs = tf_private.nest.flatten(structure)
    if not outputs:
        raise ValueError("No column is selected. Select at least one that has values.")
    return outputs


class Conventions:
    """How a kind of source gives a plain column. These are Arrow's."""

    def dtype_of(self, path: ColumnPath, scalar: Scalar, levels: tuple[Level, ...]) -> tf.DType:
        return scalar.dtype

    def plan_struct(
        self, column: Any, path: ColumnPath, struct: StructOf, levels: tuple[Level, ...]
    ) -> Any:
        """The outputs of a Column for a struct that is no mere dict, or else None."""
        return None

    def takes_shape(self, planned: Any) -> bool:
        """Whether what `plan_struct` gave may have a shape and a pad."""
        return False


@dataclasses.dataclass(frozen=True)
class Axis:
    """The axis that a feature adds after the batch's. The default is a table's, which adds none.

    Attributes:
        places: The selectors, such as "Static", that may put their outputs elsewhere than along it.
        is_windows: Whether it runs over the windows of a time series.
        time: The column that a Calendar reads by default.
    """

    places: Set[str] = frozenset()
    is_windows: bool = False
    time: str | None = None


@dataclasses.dataclass(frozen=True)
class Planner:
    """What selectors are planned against. `dataclasses.replace` makes one for another table.

    Attributes:
        tables: The other tables that selectors may name.
    """

    schema: Schema
    fill_nulls: bool = False
    conventions: Conventions = dataclasses.field(default_factory=Conventions)
    axis: Axis = Axis()
    tables: Any = None

    def __post_init__(self) -> None:
        checks.flag("fill_nulls", self.fill_nulls)

    def plan(self, columns: Any) -> Any:
        """The structure of an element, with an Output for each tensor."""
        columns = self.schema.default_names if columns is None else columns
        return as_element(lambda selector: selector._plan(self, None), columns)

    def values_of(self, reader: str, name: str) -> tuple[ColumnPath, Scalar, tuple[Level, ...]]:
        """For a `reader` such as "Scale": a column's path, its values' type, and their lists."""
        path = self.schema.find(name)
        logical = self.schema.type_at(path, may_be_absent=True)
        check_readable(name, logical)
        levels = []
        while isinstance(logical, ListOf):
            levels.append(logical.level)
            logical = logical.item
        if isinstance(logical, StructOf):
            members = [f"{name}.{member}" for member in logical.members]
            raise ValueError(
                f'{reader} "{name}" is of a struct. Select one of its members: {members!s:.500}.'
            )
        assert isinstance(logical, Scalar)
        return path, logical, tuple(levels)

    def is_stored_text(self, path: ColumnPath, scalar: Scalar) -> bool:
        """Unlike the name of a folder, such text is never read as a number."""
        return scalar.dtype == tf.string and path[0] not in self.schema.partitions
