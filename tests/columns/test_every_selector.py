"""Each selector in each place, as the table in the manual says."""

import functools
import pickle
import re

import datasets
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.columns.test_saved import through_a_file
from tests.helpers import ROOT, elements, plain
from tests.table_files import write
from tfdata_ext._columns.selector import SELECTORS

TABLE = pa.table(
    {
        "at": np.array([0, 3600, 7200], "M8[s]"),
        "city": ["Oslo", "Lima", "Oslo"],
        "x": [1.0, None, 3.0],
    }
)
TABLES = {"tables": {"cities": TABLE.rename_columns({"x": "size"})}}
# For each selector: one that is not adapted, and what it gives for the rows of TABLE.
CASES = {
    "Column": (tfe.Column("x", fill=2), [1, 2, 3]),
    "IsNull": (tfe.IsNull("x"), [False, True, False]),
    "Category": (tfe.Category("city"), [2, 3, 2]),
    "Scale": (tfe.Scale("x"), [-1, 0, 1]),
    "Bucket": (tfe.Bucket("x"), [1, 0, 2]),
    "Calendar": (tfe.Calendar("hour", of="at", tz="+02:00"), [2, 3, 4]),
    "Cross": (tfe.Cross([tfe.Category("city"), tfe.Bucket("x")], 100), [46, 0, 77]),
    "Observed": (tfe.Observed(), [True, True, True]),
    "Stack": (tfe.Stack([tfe.Scale("x"), "x"], fill=2), [[-1, 1], [0, 2], [1, 3]]),
    "Lookup": (tfe.Lookup("cities", tfe.Scale("size"), on="city", time="at"), [-1, 0, 1]),
    "History": (tfe.History(tfe.Scale("x"), 1, by="city", time="at"), [[0], [0], [-1]]),
    "Age": (tfe.History(tfe.Age(), 1, by="city", time="at"), [[0], [0], [7200]]),
    "Static": (tfe.Static(tfe.Category("city")), [2, 3, 2]),
    "Future": (tfe.Future(tfe.Category("city")), [2, 3, 2]),
}


def manual():
    """For each selector, the cells of its row by their headings."""
    text = re.search(r"^\| selector .*?\n\n", (ROOT / "docs/columns.md").read_text(), re.M | re.S)
    lines = text[0].strip().splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {
        name: dict(zip(headings, row, strict=True))
        for row in rows
        for name in re.findall(r"`(\w+)`", row[0])
    }


def in_memory(selector, folder):
    return elements(tfe.ArrowDataset(TABLE, selector, **TABLES))


def in_files(selector, folder):
    source = write(TABLE, folder / "t.parquet", block_rows=2)
    rows = tfe.ArrowDataset(source, ("at", selector), batch_size=2, shuffle=True, **TABLES)
    return [value for _, value in sorted(elements(rows.unbatch()))]


def in_huggingface(selector, folder):
    return elements(
        tfe.from_huggingface(datasets.Dataset(TABLE, fingerprint="t"), selector, **TABLES)
    )


def in_a_list(selector, folder):
    """A list of one row."""
    source = write(TABLE, folder / "t.parquet", block_rows=2)
    lists = elements(tfe.ListDataset(source, selector, by="at", **TABLES))
    request = TABLE[2:].to_pydict() | {"at": TABLE["at"][2:]}
    request["history"] = {"at": pa.array([TABLE["at"][:1].to_numpy()]), "x": [[1.0]]}
    assert plain(tfe.Encoder(selector, **TABLES).as_list(request)) == lists[2:]
    return lists if isinstance(selector, tfe.Static) else [value for (value,) in lists]


def in_a_series(selector, folder):
    """A window of one row, whose label row is the same one."""
    windows = tfe.TimeseriesDataset(
        TABLE, selector, "at", size=1, label_offset=0, time="at", **TABLES
    )
    has_axis = not isinstance(selector, tfe.Static | tfe.Future)
    return [inputs[0] if has_axis else inputs for inputs, _ in elements(windows)]


def in_a_stack(selector, folder):
    stack = tfe.Stack([selector], dtype=tf.int64 if hasattr(selector, "size") else tf.float32)
    served = plain(tfe.Encoder(stack, **TABLES)(TABLE))
    assert served == in_files(stack, folder) == in_a_series(stack, folder)
    return [value for (value,) in served]


def in_a_graph(selector, folder):
    request = {
        "at": TABLE["at"].to_numpy().astype(np.int64),
        "city": tf.constant(TABLE["city"].to_pylist()),
        "x": TABLE["x"].to_numpy(),
    }
    specs = {name: tf.TensorSpec([None], own.dtype) for name, own in request.items()}
    if isinstance(selector, tfe.History):
        earlier = tf.ragged.constant([[], [], [0]], tf.int64)
        request["history"] = {name: tf.gather(request[name], earlier) for name in ("at", "x")}
        specs["history"] = tf.nest.map_structure(tf.type_spec_from_value, request["history"])
    encode = tfe.Encoder(selector, **TABLES)
    served = tf.function(encode).get_concrete_function(specs)
    assert not [op for op in served.graph.get_operations() if op.type.startswith(("Ext>", "Py"))]
    return plain(served(tf.nest.map_structure(tf.identity, request)))


# With the heading that says whether each works.
PLACES = {
    in_memory: "tables",
    in_files: "tables",
    in_huggingface: "tables",
    in_a_list: "lists",
    in_a_series: "time series",
    in_a_stack: "`Stack`",
    in_a_graph: "`Encoder`",
}


@functools.cache
def adapted(name):
    return tfe.adapt(CASES[name][0], TABLE, **TABLES)


def test_the_manual_and_the_cases_have_every_selector():
    assert set(manual()) == set(CASES) == set(SELECTORS)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", CASES)
def test_a_saved_selector_works_where_the_manual_says(name, place, tmp_path):
    selector = pickle.loads(pickle.dumps(through_a_file(adapted(name), tmp_path)))
    assert selector == adapted(name)
    if manual()[name][PLACES[place]] == "no":
        with pytest.raises((ValueError, TypeError), match=type(selector).__name__):
            place(selector, tmp_path)
    else:
        assert place(selector, tmp_path) == CASES[name][1]


@pytest.mark.parametrize(
    "first, second",
    [
        (tfe.Bucket("x", [1]), tfe.Bucket("x", [2])),
        (tfe.Calendar("hour", of="at"), tfe.Calendar("hour", of="at", tz="+01:00")),
        (tfe.Cross(["city", "city"], 9), tfe.Cross(["city", tfe.Category("city", [])], 9)),
    ],
)
def test_a_checkpoint_knows_what_was_derived(first, second, tmp_path):
    source = write(TABLE, tmp_path / "t.parquet")

    def checkpoint(selector):
        return tf.train.Checkpoint(it=iter(tfe.ArrowDataset(source, selector)))

    path = checkpoint(first).write(tmp_path / "saved")
    checkpoint(first).read(path).assert_consumed()
    with pytest.raises(tf.errors.FailedPreconditionError):
        checkpoint(second).read(path).expect_partial()
