"""Static and Future: values from elsewhere than along the axis that a feature adds."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Selector, Slot, not_served, only_beside_stack
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import key_of, selectors_in


@dataclasses.dataclass
class _Place(Selector):
    """It marks the outputs of its selector, and the feature does the rest."""

    selector: Any

    def _key(self) -> str:
        return key_of(self.selector)

    def _map(self, function: Callable[[Any], Any]) -> Selector:
        return type(self)(function(self.selector))

    def _check_stacked(self, dtype: tf.DType) -> None:
        raise only_beside_stack(self)

    def _marked(self, place: str, planner: Planner) -> Any:
        if place not in planner.axis.places:
            lists = " or the columns of a ListDataset" * (place == "Static")
            raise ValueError(
                f"{place} belongs in the inputs of a TimeseriesDataset{lists}, and cannot be "
                f"nested. Pass {self.selector!r} by itself."
            )
        axis = dataclasses.replace(planner.axis, places=frozenset())
        outputs = dataclasses.replace(planner, axis=axis).plan(self.selector)
        mark = functools.partial(dataclasses.replace, place=place)
        return tf_private.nest.map_structure(mark, outputs)


class Static(_Place):
    """In a time series' `inputs`: the value at the window's last row, with no time axis.

    In a `ListDataset`: the value at the list's first row, with no list axis.

    Example:
        >>> table = pa.table({"sales": [5, 6, 7], "shop": ["a", "a", "a"]})
        >>> tfe.TimeseriesDataset(table, ["sales", tfe.Static("shop")], size=2).element_spec["shop"]
        TensorSpec(shape=(), dtype=tf.string, name=None)
    """

    def _plan(self, planner: Planner, slot: Slot | None) -> Any:
        return self._marked("Static", planner)

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        if any(isinstance(own, _Place) for own in selectors_in(self.selector)):
            raise ValueError(f"Static cannot be nested, got {self!r:.200}.")
        inner = server.serve(self.selector)

        def step(request: Request) -> Any:
            if not request.is_list:
                raise ValueError(
                    f"An Encoder works row by row, and {self!r:.200} needs a time series or a "
                    "list. For the rows of one list, call its as_list. For a time series, serve "
                    "the model with the windows of its latest()."
                )
            return tf.nest.map_structure(lambda rows: rows[:1], inner(request))

        return step


class Future(_Place):
    """In a time series' `inputs`: the values at the label rows, such as a planned price.

    Example:
        >>> table = pa.table({"sales": [5, 6, 7], "price": [1, 2, 3]})
        >>> ds = tfe.TimeseriesDataset(table, ["sales", tfe.Future("price")], "sales", size=2)
        >>> inputs, label = next(iter(ds))
        >>> inputs["sales"].numpy().tolist(), int(inputs["price"]), int(label)
        ([5, 6], 3, 7)
    """

    def _plan(self, planner: Planner, slot: Slot | None) -> Any:
        return self._marked("Future", planner)

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        raise not_served(self)
