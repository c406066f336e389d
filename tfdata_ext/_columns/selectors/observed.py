"""Observed: which rows are real."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base.reading import Reading
from tfdata_ext._columns.leaves import Derivation, Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selector import Selector, Slot
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import selectors_in


@dataclasses.dataclass(frozen=True)
class _Presence(Derivation):
    kind = "observed"


@dataclasses.dataclass(frozen=True)
class ObservedLeaf(Leaf):
    """True in every row of a table. Whatever adds rows makes it false there."""

    derivation: Derivation | None = dataclasses.field(default_factory=_Presence)


@dataclasses.dataclass
class Observed(Selector):
    """A `tf.bool` that is true for a stored row, and false for one that was added.

    Rows are added by `pad_remainder`, and in a time series by `freq` and `min_size`.

    Example:
        >>> [bool(is_real) for is_real in tfe.ArrowDataset({"x": [7, 8]}, tfe.Observed())]
        [True, True]
    """

    def _key(self) -> str:
        return "observed"

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        return Output((ObservedLeaf("Observed()", (), slot.dtype if slot else tf.bool),))

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        return lambda request: tf.ones([request.row_count()], slot.dtype if slot else tf.bool)


def check_padded_labels(reading: Reading, columns: Any) -> None:
    """A tuple is what Keras takes labels from."""
    if not reading.pad_remainder or not isinstance(columns, tuple):
        return
    if not any(isinstance(selector, Observed) for selector in selectors_in(columns)):
        raise ValueError(
            "pad_remainder=True adds rows whose labels would be trained on and scored. Add "
            "tfe.Observed() to the element, as the weight in (inputs, labels, Observed())."
        )
