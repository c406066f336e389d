"""Observed: which rows are real."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base.reading import Reading
from tfdata_ext._columns.leaves import Derivation, Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.requests import Request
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

    Rows are added by `pad_remainder`, and in a time series by `freq` and `min_size`. In a
    `Lookup` it says whether there was a match, and in a `History` it is the mask.

    Example:
        >>> [bool(is_real) for is_real in tfe.ArrowDataset({"x": [7, 8]}, tfe.Observed())]
        [True, True]
    """

    def _key(self) -> str:
        return "observed"

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        return Output((ObservedLeaf("Observed()", (), slot.dtype if slot else tf.bool),))

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        def step(request: Request) -> tf.Tensor:
            dtype = slot.dtype if slot else tf.bool
            if request.is_observed is None:
                return tf.ones([request.row_count()], dtype)
            return tf.cast(request.is_observed, dtype)

        return step


def check_padded_labels(reading: Reading, columns: Any) -> None:
    """A tuple is what Keras takes labels from."""
    if not reading.pad_remainder or not isinstance(columns, tuple):
        return
    # The mask of a History is no weight.
    own = selectors_in(columns, lambda selector: not selector._holds_other_rows)
    if not any(isinstance(selector, Observed) for selector in own):
        raise ValueError(
            "pad_remainder=True adds rows whose labels would be trained on and scored. Add "
            "tfe.Observed() to the element, as the weight in (inputs, labels, Observed())."
        )
