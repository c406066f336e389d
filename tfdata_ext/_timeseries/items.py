"""The windows of loaded series, as the arguments of Ext>TimeseriesDataset."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.eager import op_input
from tfdata_ext._base.native import ops
from tfdata_ext._base.signature import signed_attrs
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._columns.leaves import Output
from tfdata_ext._columns.plan_signature import plan_signature
from tfdata_ext._columns.planner import flat_outputs
from tfdata_ext._tables.joins import Join, has_relations
from tfdata_ext._timeseries.panel import Panel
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


def _padding_row(output: Output) -> bytes:
    """Empty for zeros. A Category with no unknown id has -1, since 0 is one of its classes."""
    pads = [-1 if leaf.coding and not leaf.coding.unknown else 0 for leaf in output.leaves]
    if not any(pads):
        return b""
    row = output.spec([])
    return (
        np.broadcast_to(pads, row.shape.as_list() or [1]).astype(row.dtype.as_numpy_dtype).tobytes()
    )


@dataclasses.dataclass
class WindowItems:
    """One shard of the windows."""

    total: int
    state: SourceState
    panel: Panel
    structure: Any
    windows: Windows
    # The row that `keys` gives, counted from a window's start.
    key_row: int
    of_all_shards: Windows
    fits_buffer: bool = True
    keeps_rows: bool = False

    def __post_init__(self) -> None:
        self._cuts = flat_outputs(self.structure)
        self._columns = self.panel.plan.columns_of(self._cuts)
        self._is_padded = self.panel.geometry.lead > 0

    def element_spec(self, batch_shape: list[int | None]) -> Any:
        return tf_private.nest.map_structure(lambda cut: cut.spec(batch_shape), self.structure)

    def _arguments(self) -> dict[str, Any]:
        cuts, plan, stride = self._cuts, self.panel.plan, self.panel.geometry.stride
        indices = {column: index for index, column in enumerate(self._columns)}
        moments = {name: index for index, name in enumerate(plan.moments)}
        scaled = [
            (output, place, column)
            for output, cut in enumerate(cuts)
            for place, column in cut.scaled_places().items()
        ]
        return {
            "first_rows": self.windows.first_rows,
            "window_counts": self.windows.counts,
            "shift": self.windows.shift,
            "stride": stride,
            "output_columns": [indices[cut.column] for cut in cuts],
            "output_offsets": [cut.steps.first * stride for cut in cuts],
            "output_counts": [cut.steps.count or 0 for cut in cuts],
            "is_padded": self._is_padded,
            "moment_columns": [indices[column] for column in plan.moments.values()],
            "moment_size": plan.window.count if moments else 0,
            "scaled_outputs": [output for output, _, _ in scaled],
            "scaled_places": [place for _, place, _ in scaled],
            "scaled_columns": [indices[column] for _, _, column in scaled],
            "scaled_moments": [moments[column.output.leaves[0].label] for _, _, column in scaled],
        }

    def signature_parts(self, is_batched: bool) -> list[Any]:
        outputs = [column.output for column in self._columns]
        return [
            signed_attrs(self._arguments(), _FORMAT_1_ARGUMENTS),
            plan_signature(outputs, is_batched=True),
            *([Join(outputs, True).signature_parts()] if has_relations(outputs) else []),
            *([self.windows.series_starts] if self._is_padded else []),
        ]

    def make_variant(self, is_batched: bool, **arguments: Any) -> tf.Tensor:
        columns = [op_input(self.panel.columns[column]) for column in self._columns]
        if self._is_padded:
            columns.append(tf.constant(self.windows.series_starts))
            # They follow from the plan, so they are no part of the signature.
            arguments["padding_rows"] = [_padding_row(cut.column.output) for cut in self._cuts]
        return ops.ext_timeseries_dataset(columns=columns, **self._arguments(), **arguments)
