"""The windows of loaded series, as the arguments of Ext>TimeseriesDataset."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.eager import op_input
from tfdata_ext._base.native import ops
from tfdata_ext._base.signature import signed_attrs
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._columns.leaves import Output, plan_signature
from tfdata_ext._columns.planner import Planner, flat_outputs
from tfdata_ext._columns.selectors import Future, Static
from tfdata_ext._timeseries.series import Series
from tfdata_ext._timeseries.windows import Windows

_FORMAT_1_ARGUMENTS = (
    "first_rows",
    "window_counts",
    "shift",
    "stride",
    "output_columns",
    "output_offsets",
    "output_counts",
)


@dataclasses.dataclass(frozen=True)
class Steps:
    """Steps of `stride` rows from a window's start. Without a count: one, and no time axis."""

    first: int
    count: int | None

    @property
    def last(self) -> int:
        return self.first + (self.count or 1) - 1


@dataclasses.dataclass(frozen=True)
class _Cut:
    """One tensor of an element."""

    output: Output
    steps: Steps

    def spec(self, batch_shape: list[int | None]) -> tf.TensorSpec:
        row = self.output.spec([])
        if not isinstance(row, tf.TensorSpec) or not row.shape.is_fully_defined():
            name = self.output.leaves[0].label
            raise ValueError(
                f'A time series needs dense columns, and "{name}" holds lists of any length. '
                f'Pass Column("{name}", shape=[...]).'
            )
        time_axis = [] if self.steps.count is None else [self.steps.count]
        return tf.TensorSpec([*batch_shape, *time_axis, *row.shape], row.dtype)


def with_steps(structure: Any, steps: Steps) -> Any:
    return tf_private.nest.map_structure(
        lambda leaf: leaf if isinstance(leaf, _Cut) else _Cut(leaf, steps), structure
    )


class InputPlanner(Planner):
    def __init__(self, plain: Planner, window: Steps, label: Steps) -> None:
        super().__init__(plain.schema, plain.fill_nulls)
        self._plain = plain
        self._steps = {Static: Steps(window.last, None), Future: label}
        self._future_outputs: list[Output] = []

    def _plan_timed(self, selector: Static | Future) -> Any:
        planned = self._plain.plan(selector.selector)
        if isinstance(selector, Future):
            self._future_outputs += tf_private.nest.flatten(planned)
        return with_steps(planned, self._steps[type(selector)])

    def leaked_columns(self, labels: Any) -> list[str]:
        """Those of these planned labels whose values a `Future` has put into the inputs."""

        def columns(outputs: list[Output]) -> set[str]:
            return {leaf.label for own in outputs for leaf in own.leaves if not leaf.marks_nulls}

        return sorted(columns(self._future_outputs) & columns(tf_private.nest.flatten(labels)))


@dataclasses.dataclass
class WindowItems:
    """One shard of the windows."""

    total: int
    state: SourceState
    structure: Any
    columns: dict[Output, tf.Tensor]
    windows: Windows
    stride: int
    series: Series
    key_row: int

    def element_spec(self, batch_shape: list[int | None]) -> Any:
        return tf_private.nest.map_structure(lambda cut: cut.spec(batch_shape), self.structure)

    def _arguments(self) -> dict[str, Any]:
        cuts = flat_outputs(self.structure)
        indices = {output: index for index, output in enumerate(self.columns)}
        return {
            "first_rows": self.windows.first_rows,
            "window_counts": self.windows.counts,
            "shift": self.windows.shift,
            "stride": self.stride,
            "output_columns": [indices[cut.output] for cut in cuts],
            "output_offsets": [cut.steps.first * self.stride for cut in cuts],
            "output_counts": [cut.steps.count or 0 for cut in cuts],
        }

    def signature_parts(self, is_batched: bool) -> list[Any]:
        return [
            signed_attrs(self._arguments(), _FORMAT_1_ARGUMENTS),
            plan_signature(list(self.columns), is_batched=True),
        ]

    def make_variant(self, is_batched: bool, **arguments: Any) -> tf.Tensor:
        columns = [op_input(column) for column in self.columns.values()]
        return ops.ext_timeseries_dataset(columns=columns, **self._arguments(), **arguments)
