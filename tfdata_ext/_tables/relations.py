"""The plan of a Lookup or a History: how a row finds its rows in a side table."""

import dataclasses
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfdata_ext._columns.leaves import Derivation, Leaf, Output
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._columns.selectors.observed import ObservedLeaf

if TYPE_CHECKING:
    from tfdata_ext._tables.named_tables import SideRows


@dataclasses.dataclass(frozen=True)
class KeyColumn:
    """`tick` is the nanoseconds in a unit of time, and None for no time."""

    leaf: Leaf
    tick: int | None = None


@dataclasses.dataclass(frozen=True)
class Probe:
    """The key, and any time, of one side."""

    key: tuple[KeyColumn, ...]
    time: Leaf | None

    @property
    def leaves(self) -> list[Leaf]:
        return [column.leaf for column in self.key] + ([self.time] if self.time else [])

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """Of the lists that it is in."""
        levels = max((leaf.levels for leaf in self.leaves), key=len)
        return tuple(size for level in levels for size in level.shape)

    def outputs(self) -> list[Output]:
        return [Output((own,)) for leaf in self.leaves for own in (leaf, leaf.null_marks())]

    def message(self, first_output: int) -> dict[str, Any]:
        """What ProbePlan in the kernels reads."""
        key = [
            {"name": "" if own.leaf.coding else own.leaf.label, "tick": own.tick}
            for own in self.key
        ]
        return {"first_output": first_output, "key": key, "has_time": self.time is not None}


@dataclasses.dataclass(frozen=True)
class Clock:
    """How the times of two sides compare, as TimeSearch in the kernels.

    Attributes:
        age_unit: The seconds in the unit that the ticks and `max_age` count, or 1 for numbers.
    """

    is_real: bool = False
    row_tick: int = 1
    event_tick: int = 1
    age_unit: float = 1.0
    max_age: int | float | None = None


@dataclasses.dataclass(frozen=True)
class Relation:
    """`size` is that of a History, and None for a Lookup. `reader` is for messages."""

    reader: str = dataclasses.field(compare=False)
    side: "SideRows"
    own_probe: Probe
    side_probe: Probe
    clock: Clock | None
    size: int | None

    @property
    def sizes(self) -> tuple[int | None, ...]:
        """Of the axes that it adds."""
        return self.own_probe.sizes if self.size is None else (self.size,)

    def of(self, output: Output) -> Output:
        """An output over the side table, as one over the table that refers to it."""
        return output.map_leaves(self._leaf_of)

    def _leaf_of(self, leaf: Leaf) -> Leaf:
        if isinstance(leaf, RelatedLeaf):
            return dataclasses.replace(leaf, route=(self, *leaf.route))
        # A side table's rows are always converted as a batch.
        fields: dict[str, Any] = {**_fields_of(leaf), "has_declared_shape": False, "operands": ()}
        if isinstance(leaf, ObservedLeaf):
            fields |= {"derivation": Matched(), "marks_nulls": True}  # No rule for nulls applies.
        return RelatedLeaf(**fields, route=(self,), side_operands=leaf.operands)


def _fields_of(leaf: Leaf) -> dict[str, Any]:
    return {own.name: getattr(leaf, own.name) for own in dataclasses.fields(Leaf)}


@dataclasses.dataclass(frozen=True)
class Matched(Derivation):
    """Whether a row was found. The join itself works this out."""

    kind = "matched"


@dataclasses.dataclass(frozen=True)
class EventAge(Derivation):
    """How old an event of a history is. The join itself works this out."""

    kind = "age"


@dataclasses.dataclass(frozen=True, kw_only=True)
class RelatedLeaf(Leaf):
    """A leaf of the side table that `route` leads to, from the outermost relation on."""

    route: tuple[Relation, ...]
    side_operands: tuple[Leaf, ...]

    @property
    def outer_sizes(self) -> tuple[int | None, ...]:
        return tuple(size for relation in self.route for size in relation.sizes)

    @property
    def own_paths(self) -> list[ColumnPath]:
        return [leaf.path for leaf in self.route[0].own_probe.leaves]

    def on_side(self) -> Leaf:
        return dataclasses.replace(Leaf(**_fields_of(self)), operands=self.side_operands)


def padding_of(leaf: Leaf) -> bytes:
    """One value: 0, or -1 where 0 is a class."""
    is_label = leaf.coding is not None and not leaf.coding.unknown
    return b"" if leaf.dtype == tf.string else (b"\xff" if is_label else b"\0") * leaf.dtype.size
