"""IsNull: where a column has no value."""

import contextlib
import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.arrow_types import ListOf
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.schema import check_readable
from tfdata_ext._columns.selector import Selector, Slot, checked_name
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.survey import Survey


@dataclasses.dataclass
class IsNull(Selector):
    """A `tf.bool` that is true where the column is null or NaN.

    Example:
        >>> table = pa.table({"age": [30, None]})
        >>> [bool(missing) for missing in tfe.ArrowDataset(table, tfe.IsNull("age"))]
        [False, True]
    """

    name: str

    _learned = ("_lists",)
    # How many lists `adapt` saw around its struct, which a tensor does not show.
    _lists = None  # type: int | None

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

    def _adapted(self, survey: Survey) -> "IsNull":
        adapted = IsNull(self.name)
        adapted._lists = self._lists
        with contextlib.suppress(ValueError):  # It needs no data, so the column may be missing.
            adapted._lists = len(self._plan(survey.planner, None).leaves[0].levels)
        return adapted

    def _marks(self, raw: RawColumn) -> Any:
        if raw.is_null_member is not None:
            return raw.is_null_member
        stored, lists = (raw.values.shape.rank or 1) - 1, self._lists
        if lists is None:
            # Of a list, only flags for the rows could say that it is null.
            lists = stored if "." in self.name and raw.is_null_row is None else 0
        if lists == 0:
            return raw.null_rows()
        marks = raw.typed(raw.values.dtype, is_list=True).is_null
        if lists >= stored:
            return marks
        # The member is a list, and a tensor holds no null one.
        counts = tf.reduce_sum(tf.cast(marks, tf.int32), list(range(lists + 1, stored + 1)))
        return counts < 0

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        def step(request: Request) -> tf.Tensor:
            raw = request.raw(self.name)
            if slot is None:
                return self._marks(raw)
            return tf.cast(raw.null_rows() if raw.is_ragged else raw.is_null, slot.dtype)

        return step
