"""Damaged files and inconsistent op arguments give errors, and never a crash."""

import ast

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, run_python
from tfdata_ext._base.message import encode
from tfdata_ext._columns.plan_signature import released_attrs


def test_flipped_and_truncated_files():
    printed = run_python("from tests.tables.damage import main; main(300)", timeout=900)
    tally = ast.literal_eval(printed.splitlines()[-1])
    assert sum(tally.values()) == 300 and tally.keys() == {"read", "refused", "reported"}


def op_of(make_dataset, op_type):
    """The arguments of a dataset's op, as someone could call it directly."""
    graph = tf.function(lambda: make_dataset().cardinality()).get_concrete_function().graph
    (op,) = (op for op in graph.get_operations() if op.type == op_type)
    captured = {inner.ref(): outer for outer, inner in graph.captures}
    values = [captured.get(t.ref(), tf.get_static_value(t)) for t in op.inputs]
    arguments = {attr.name: op.get_attr(attr.name) for attr in op.op_def.attr}
    for argument in op.op_def.input_arg:
        if argument.type_list_attr:
            arguments[argument.name] = [
                values.pop(0) for _ in arguments.pop(argument.type_list_attr)
            ]
        else:
            arguments[argument.name] = values.pop(0)
    return arguments


def run_op(op, arguments, spec):
    return elements(tf.data.experimental.from_variant(op(**arguments), spec))


def padded_lists():
    table = pa.table({"x": [[1, 2], [3]]})
    return tfe.ArrowDataset(table, tfe.Column("x", pad=0), batch_size=2)


@pytest.fixture(scope="module")
def arrow_op():
    """The op that stored graphs hold."""
    now, items = op_of(padded_lists, "Ext>TableDataset"), padded_lists()._items
    shared = (
        "state signature batch_size drop_remainder max_batches shuffle output_types output_shapes"
    )
    arguments = {
        **{name: now[name] for name in shared.split()},
        **released_attrs(items._outputs, is_batched=True),
        "paths": ["<table>"],
        "files": [[0, 0]],
        "blocks": [[0, 0, 2, 0]],
        "adjustments": np.zeros((0, 5), np.int64),
        "adjustment_texts": [],
        "first_row": 0,
        "row_count": 2,
        "row_map": [],
        "addressable": True,
        "pool_bytes": 1,
    }

    def run(**changes):
        spec = tf.TensorSpec([None, None], tf.int64)
        return run_op(tfe._base.native.ops.ext_arrow_dataset, {**arguments, **changes}, spec)

    assert run() == [[[1, 2], [3, 0]]]
    return run


@pytest.mark.parametrize(
    "changes",
    [
        {"state": tf.data.experimental.to_variant(tf.data.Dataset.range(1))},
        {"batch_size": -1},
        {"batch_size": [1, 2]},
        {"batch_size": 0},
        {"row_count": 3},
        {"first_row": 2**63 - 1},
        {"row_map": [0, 2]},
        {"row_map": [1, 0], "addressable": False},
        {"files": [[2, 0]]},
        {"paths": []},
        {"blocks": [[1, 0, 2, 0]]},
        {"blocks": [[0, 5, 2, 0]]},
        {"blocks": [[0, 0, 9, 0]]},
        {"blocks": [[0, 0, 2]]},
        {"adjustments": [[0, 0, 3, 0, 0]], "adjustment_texts": ["a"]},
        {"adjustments": [[0, 1, 1, 0, 0]], "adjustment_texts": ["a"]},
        {"adjustments": [[0, 0, 5, 0, 0]], "adjustment_texts": ["a"]},
        {"adjustments": [[0, 0, 5, 0, -1]], "adjustment_texts": [bytes(16)]},
        {"adjustments": [[0, 0, 6, 0, 0]], "adjustment_texts": [bytes(16)]},
        {"leaf_outputs": [1]},
        {"leaf_labels": []},
        {"leaf_path_names": ["y"]},
        {"leaf_path_lengths": [2]},
        {"leaf_path_lengths": [0]},
        {"leaf_dtypes": [tf.float32]},
        {"leaf_dtypes": [tf.string], "output_types": [tf.string]},
        {"leaf_sizes": [[]]},
        {"leaf_sizes": [[None, None]]},
        {"leaf_sizes": [None]},
        {"leaf_fixed_levels": [1]},
        {"leaf_flags": [63]},
        {"leaf_pads": [b"1"]},
        {"leaf_pad_multiples": [0]},
        {"leaf_pad_multiples": [2**62]},
        {"leaf_tensor_shapes": [[2, 2]], "leaf_tensor_axes": [[0, 0]]},
        {"leaf_tensor_axes": [[3]]},
        {"output_shapes": [[None, 7]]},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_inconsistent_arrow_op(arrow_op, changes):
    with pytest.raises((tf.errors.InvalidArgumentError, tf.errors.DataLossError)):
        arrow_op(**changes)


LEAF = {"label": "x", "path": ["x"], "dtype": tf.int64.as_datatype_enum}
CROSS = {**LEAF, "derivation": {"kind": "cross", "size": 5}}


@pytest.mark.parametrize(
    "changes, problem",
    [
        ({"version": 2}, "version 2.*newer tfdata_ext"),
        ({"later": 1}, '"later".*newer tfdata_ext'),
        ({"leaves": [{**LEAF, "derivation": {"kind": "later"}}]}, '"later".*newer tfdata_ext'),
        ({"files": None}, 'lacks "files"'),
        ({"files": 99}, "tensor 99"),
        ({"files": np.zeros((1, 2))}, "must be int64 of rank 2"),
        ({"row_count": "2"}, "needs an integer"),
        ({"leaves": []}, "leaf 0 is missing"),
        ({"leaves": [{**LEAF, "dtype": 999}]}, "dtype 999"),
        ({"leaves": [{**CROSS, "operands": [0]}]}, "an operand is"),
        ({"leaves": [{**CROSS, "operands": [1, 1]}, LEAF]}, "used twice"),
        ({"leaves": [{**LEAF, "derivation": {"kind": "cross", "size": 1}}]}, "at least 2"),
        ({"outputs": [{"leaf_count": 0}]}, "Only a stack"),
        ({"outputs": []}, "output_types must be"),
    ],
)
def test_inconsistent_plan(changes, problem):
    dataset = padded_lists()
    arguments = op_of(padded_lists, "Ext>TableDataset")
    arguments["plan"], arguments["tensors"] = encode(dataset._items.message(True) | changes)
    with pytest.raises(tf.errors.InvalidArgumentError, match=problem):
        run_op(tfe._base.native.ops.ext_table_dataset, arguments, dataset.element_spec)


@pytest.mark.parametrize(
    "changes",
    [
        {"first_rows": [1]},
        {"first_rows": [-1]},
        {"window_counts": [4]},
        {"window_counts": [1, 1]},
        {"shift": 2**62},
        {"stride": 0},
        {"stride": 2**63 - 1},
        {"output_columns": [1]},
        {"output_offsets": [-1]},
        {"output_counts": [2**63 - 1]},
        {"output_counts": [1]},
        {"output_counts": []},
        {"columns": [np.int64(1)]},
        {"columns": [np.zeros(4, np.int8)]},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_inconsistent_timeseries_op(changes):
    arguments = op_of(lambda: tfe.TimeseriesDataset(np.arange(4), size=2), "Ext>TimeseriesDataset")
    op, spec = tfe._base.native.ops.ext_timeseries_dataset, tf.TensorSpec([2], tf.int64)
    assert run_op(op, arguments, spec) == [[0, 1], [1, 2], [2, 3]]
    with pytest.raises(tf.errors.InvalidArgumentError):
        run_op(op, {**arguments, **changes}, spec)
