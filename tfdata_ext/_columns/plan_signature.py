"""How a checkpoint knows its plan. Stored checkpoints hold a digest of what is made here."""

import struct
from typing import Any

from tfdata_ext._base.signature import signed_attrs
from tfdata_ext._columns.arrow_types import Level
from tfdata_ext._columns.leaves import Leaf, Output, all_leaves, value_lists

_MARKS_NULLS, _DENSE, _TRUNCATES, _HAS_FILL, _HAS_PAD, _STACKED = 1, 2, 4, 8, 16, 32
_SCALED, _TAKES_LOG, _TALLIES = 64, 128, 256
_FORMAT_1_ATTRS = frozenset(
    f"leaf_{name}"
    for name in (
        "outputs",
        "labels",
        "path_lengths",
        "path_names",
        "dtypes",
        "flags",
        "sizes",
        "fixed_levels",
        "fills",
        "pads",
        "pad_multiples",
        "tensor_shapes",
        "tensor_axes",
    )
)


def _float_bits(value: float) -> int:
    return struct.unpack("q", struct.pack("d", value))[0]


def released_attrs(outputs: list[Output], is_batched: bool) -> dict[str, list[Any]]:
    """The plan as the attrs of Ext>ArrowDataset, which release 0.1 signed."""
    leaves = [leaf for output in outputs for leaf in output.leaves]
    last_levels = [leaf.levels[-1] if leaf.levels else Level() for leaf in leaves]
    list_numbers = {values: i for i, values in enumerate(value_lists(outputs), start=1)}
    codings, scalings = [leaf.coding for leaf in leaves], [leaf.scaling for leaf in leaves]
    return {
        "leaf_outputs": [i for i, output in enumerate(outputs) for _ in output.leaves],
        "leaf_labels": [leaf.label for leaf in leaves],
        "leaf_path_lengths": [len(leaf.path) for leaf in leaves],
        "leaf_path_names": [name for leaf in leaves for name in leaf.path],
        "leaf_dtypes": [leaf.dtype.as_datatype_enum for leaf in leaves],
        "leaf_flags": [
            _MARKS_NULLS * leaf.marks_nulls
            + _DENSE * leaf.is_dense(is_batched)
            + _TRUNCATES * leaf.truncates
            + _HAS_FILL * (leaf.fill is not None)
            + _HAS_PAD * (leaf.pad is not None)
            + _STACKED * output.is_stack
            + _SCALED * (leaf.scaling is not None)
            + _TAKES_LOG * (leaf.scaling is not None and leaf.scaling.log)
            + _TALLIES * leaf.tallies
            for output in outputs
            for leaf in output.leaves
        ],
        "leaf_sizes": [[level.size for level in leaf.levels] for leaf in leaves],
        "leaf_fixed_levels": [
            sum(level.is_fixed << depth for depth, level in enumerate(leaf.levels))
            for leaf in leaves
        ],
        "leaf_fills": [leaf.fill or b"" for leaf in leaves],
        "leaf_pads": [leaf.pad or b"" for leaf in leaves],
        "leaf_pad_multiples": [leaf.pad_multiple for leaf in leaves],
        "leaf_tensor_shapes": [list(level.tensor_shape) for level in last_levels],
        "leaf_tensor_axes": [list(level.axes) for level in last_levels],
        "leaf_value_lists": [list_numbers[own.values] if own else 0 for own in codings],
        "leaf_unknown_ids": [own.unknown if own else 0 for own in codings],
        "leaf_centers": [_float_bits(own.center) if own else 0 for own in scalings],
        "leaf_scales": [_float_bits(own.scale) if own else 0 for own in scalings],
    }


def _derived(leaf: Leaf) -> list[Any]:
    if leaf.scaling and (fields := leaf.scaling.later_fields()):
        return [fields]
    # What reads nothing, such as Observed, is known by its label, as in release 0.1.
    if leaf.derivation is None or not (leaf.path or leaf.operands):
        return []
    return [leaf.derivation.kind, vars(leaf.derivation), len(leaf.operands)]


def plan_signature(outputs: list[Output], is_batched: bool) -> dict[str, Any]:
    leaves = all_leaves(outputs)
    operands = leaves[sum(len(output.leaves) for output in outputs) :]
    attrs = {
        **released_attrs([*outputs, *(Output((leaf,)) for leaf in operands)], is_batched),
        "values": [values.digest for values in value_lists(outputs)],
        "derived": list(map(_derived, leaves)),
    }
    return signed_attrs(attrs, _FORMAT_1_ATTRS)
