"""IsNull: where a column has no value."""

import dataclasses

import tensorflow as tf

from tfdata_ext._columns.arrow_types import ListOf
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.schema import check_readable
from tfdata_ext._columns.selector import Selector, Slot, checked_name
from tfdata_ext._columns.serving import Server, Step


@dataclasses.dataclass
class IsNull(Selector):
    """A `tf.bool` that is true where the column is null or NaN.

    Example:
        >>> table = pa.table({"age": [30, None]})
        >>> [bool(missing) for missing in tfe.ArrowDataset(table, tfe.IsNull("age"))]
        [False, True]
    """

    name: str

    def __post_init__(self) -> None:
        self.name = checked_name(self.name)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        schema = planner.schema
        path = schema.find(self.name)
        check_readable(self.name, schema.type_at(path, may_be_absent=True))
        # A member of a list of structs has a mark for each struct.
        outer = schema.type_at(path[:-1], may_be_absent=True) if len(path) > 1 else None
        levels = []
        while isinstance(outer, ListOf):
            levels.append(outer.level)
            outer = outer.item
        dtype = slot.dtype if slot else tf.bool
        return Output((Leaf(self.name, path, dtype, tuple(levels), marks_nulls=True),))

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        def step(request: Request) -> tf.Tensor:
            raw = request.raw(self.name)
            if slot is None:
                return raw.null_rows()
            return tf.cast(raw.null_rows() if raw.is_ragged else raw.is_null, slot.dtype)

        return step
