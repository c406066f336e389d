"""Age: how long ago each event of a history was."""

import dataclasses

import tensorflow as tf

from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Selector, Slot, check_holds_fractions
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._related.related import SideAxis
from tfdata_ext._tables.relations import EventAge


def _misplaced() -> ValueError:
    return ValueError("Age() belongs in the columns of a History, and not in a Lookup there.")


@dataclasses.dataclass
class Age(Selector):
    """In a `History`: each event's age as `float32`, in seconds or in a numeric time's units.

    Example:
        >>> ages = tfe.History(tfe.Age(), 2, by="user", time="at")
        >>> ds = tfe.ArrowDataset({"user": [7, 7, 7], "at": [10, 25, 30]}, ages)
        >>> [own.numpy().tolist() for own in ds]
        [[0.0, 0.0], [15.0, 0.0], [20.0, 5.0]]
    """

    def _key(self) -> str:
        return "age"

    def _check_stacked(self, dtype: tf.DType) -> None:
        check_holds_fractions(self, dtype)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        if not (isinstance(planner.axis, SideAxis) and planner.axis.is_history):
            raise _misplaced()
        return Output(
            (Leaf("Age()", (), slot.dtype if slot else tf.float32, derivation=EventAge()),)
        )

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        def step(request: Request) -> tf.Tensor:
            if request.ages is None:
                raise _misplaced()
            return tf.cast(request.ages, slot.dtype if slot else tf.float32)

        return step
